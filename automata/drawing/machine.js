// The machine behind the picture, and a word's way through it.

import { formatWord, parseWord, standInFor } from "./words.js";

export const EPSILON = -1;

export class Machine {
  constructor(data) {
    Object.assign(this, data);
    this.leaving = data.states.map(() => []);
    this.entering = data.states.map(() => []);
    for (const [source, input, output, target, arrow, probability, count] of data.moves) {
      // A Moore machine writes what the state entered shows.
      const written = data.states[target].output ?? data.outputs[output];
      const move = { source, input, written, target, arrow, probability, count };
      this.leaving[source].push(move);
      this.entering[target].push(move);
    }
    this.starts = data.states.flatMap((state, number) => (state.start ? [number] : []));
    this.alphabet = new Set(data.symbols);
    this.numbers = new Map(data.symbols.map((symbol, number) => [symbol, number]));
    // What the page shows for a symbol can be typed too: its code, or its spelled-out controls.
    this.aliases = new Map(data.inputs.map((shown, number) => [shown, data.symbols[number]]));
    for (const [code, shown] of Object.entries(data.legend.inputs ?? {})) {
      if (!this.aliases.has(code)) this.aliases.set(code, this.aliases.get(shown));
    }
    this.subjects = data.subjects.length ? data.subjects.map((each) => new Machine(each)) : [this];
  }

  inputName(input) {
    return input === EPSILON ? "ε" : this.visible(this.symbols[input]);
  }

  /** A symbol as it is shown. A blank gets quotes. */
  visible(symbol) {
    const shown = this.inputs[this.numbers.get(symbol)] ?? symbol;
    return shown.trim() ? shown : `"${shown}"`;
  }

  inputOf(symbol) {
    return this.numbers.get(symbol) ?? this.numbers.get(standInFor(symbol, this.standIns));
  }

  /** The index of the first symbol that no machine behind the picture reads, or −1. */
  unknownIn(word) {
    const reads = (symbol) => this.subjects.some((each) => each.inputOf(symbol) !== undefined);
    return word.findIndex((symbol) => !reads(symbol));
  }

  parse(text) {
    const word = parseWord(text, this.alphabet);
    if (word.every((symbol) => this.alphabet.has(symbol))) return word;
    const typed = parseWord(text, new Set([...this.alphabet, ...this.aliases.keys()]));
    const meant = typed.map((symbol) =>
      this.alphabet.has(symbol) ? symbol : (this.aliases.get(symbol) ?? symbol),
    );
    return meant.some((symbol, place) => symbol !== typed[place]) ? meant : word;
  }

  spell(word) {
    const shown = word.map((symbol) => this.inputs[this.numbers.get(symbol)] ?? symbol);
    return formatWord(shown, this.alphabet);
  }

  /** A step for the start and one for each symbol, as far as the word gets. */
  run(word) {
    const steps = [this.settled(this.starts, [])];
    for (const symbol of word) {
      const input = this.inputOf(symbol);
      const { states } = steps.at(-1);
      const moves = states.flatMap((state) => this.leaving[state].filter((m) => m.input === input));
      if (!moves.length) break;
      const targets = moves.map((move) => move.target);
      steps.push(this.settled(targets, moves));
    }
    return steps;
  }

  /** Follow the ε-moves. An NFA may also stay behind, and a transducer may not. */
  settled(seeds, moves) {
    const reached = new Set(seeds);
    for (const state of reached) {
      for (const move of this.leaving[state].filter((m) => m.input === EPSILON)) {
        moves.push(move);
        reached.add(move.target);
      }
    }
    const states = this.isAcceptor ? [...reached] : [...reached].slice(-1);
    return { states, moves, written: moves.map((move) => move.written).filter(Boolean) };
  }

  suggestions(symbol) {
    const part = symbol.toLowerCase();
    const near = this.inputs.filter((name) => name.toLowerCase().includes(part));
    const choices = (near.length ? near : this.inputs).map((name) => formatWord([name]));
    const more = choices.length > 8 ? ", …" : "";
    return `${this.visible(symbol)} is no input. Try ${choices.slice(0, 8).join(", ")}${more}`;
  }

  names(states) {
    const names = states.map((state) => this.states[state].name);
    return names.length === 1 ? names[0] : `{${names.join(", ")}}`;
  }

  /** The word of a shortest path to a state, or null if there is none. */
  wayTo(goal) {
    const ways = new Map(this.starts.map((state) => [state, null]));
    for (const state of ways.keys()) {
      for (const move of this.leaving[state]) {
        if (!ways.has(move.target)) ways.set(move.target, move);
      }
    }
    if (!ways.has(goal)) return null;
    const inputs = [];
    for (let move = ways.get(goal); move; move = ways.get(move.source)) inputs.push(move.input);
    return inputs.reverse().flatMap((input) => this.symbols[input] ?? []);
  }
}
