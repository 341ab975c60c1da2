// The machine behind the picture: reading typed words, and running them.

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
    this.numbers = new Map(data.inputs.map((symbol, number) => [symbol, number]));
    for (const [code, symbol] of Object.entries(data.legend.inputs ?? {})) {
      if (!this.numbers.has(code)) this.numbers.set(code, this.numbers.get(symbol));
    }
  }

  inputName(input) {
    return this.inputs[input] ?? "ε";
  }

  /** Symbols between blanks or commas, in double quotes if need be, or letters run together. */
  parse(text) {
    if (this.numbers.has(text)) return [text];
    const letters = this.inputs.every((symbol) => [...symbol].length === 1);
    if (letters && this.numbers.has(" ") && !text.includes('"')) return [...text];
    return (text.match(/"(?:[^"]|"")*"|\S+/g) ?? []).flatMap((token) => {
      if (/^".+"$/.test(token)) return [token.slice(1, -1).replaceAll('""', '"')];
      if (this.numbers.has(token)) return [token];
      if (token === "ε") return [];
      const parts = letters ? [...token] : token.split(",");
      return parts.filter((part) => part && (part !== "," || this.numbers.has(part)));
    });
  }

  spell(inputs) {
    const quoted = (name) => (/[\s"]/.test(name) ? `"${name.replaceAll('"', '""')}"` : name);
    return inputs.map((input) => quoted(this.inputs[input])).join(" ");
  }

  /** A step for the start and one for each symbol, as far as it gets, and what stopped it. */
  run(symbols) {
    const steps = [this.settled(this.starts, [])];
    for (const symbol of symbols) {
      const input = this.numbers.get(symbol);
      if (input === undefined) return { steps, problem: this.unknown(symbol) };
      const { states } = steps.at(-1);
      const moves = states.flatMap((state) => this.leaving[state].filter((m) => m.input === input));
      if (!moves.length && this.hasCounts) {
        const place = `step ${steps.length}, in state ${this.names(states)}`;
        return { steps, problem: `${this.inputs[input]} was never seen here (${place}).` };
      }
      if (!moves.length) {
        const stuck = `${this.names(states)} has no transition on ${this.inputs[input]}`;
        return { steps, problem: stuck + (this.isAcceptor ? ", so the word is rejected." : ".") };
      }
      const targets = moves.map((move) => move.target);
      steps.push({ ...this.settled(targets, moves), input });
    }
    return { steps };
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
    const written = moves.map((move) => move.written).filter((text) => text && text !== "ε");
    return { states, moves, written: written.join(" ") };
  }

  unknown(symbol) {
    const part = symbol.toLowerCase();
    const near = this.inputs.filter((name) => name.toLowerCase().includes(part));
    const choices = near.length ? near : this.inputs;
    const more = choices.length > 8 ? ", …" : "";
    return `${symbol} is no input. Try ${choices.slice(0, 8).join(", ")}${more}`;
  }

  names(states) {
    const names = states.map((state) => this.states[state].name);
    return names.length === 1 ? names[0] : `{${names.join(", ")}}`;
  }

  /** The inputs of a shortest path to a state, or null if there is none. */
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
    return inputs.reverse().filter((input) => input !== EPSILON);
  }
}
