// What a machine says of a whole word, as `neuromata run` would, and what to remark on the way.

import { formatWord } from "./words.js";

/** Four digits of a number that may be too small for a float. */
function fromLogarithm(log) {
  if (log > -700) return `${Number(Math.exp(log).toPrecision(4))}`;
  const exponent = Math.floor(log / Math.LN10);
  return `${Math.exp(log - exponent * Math.LN10).toFixed(3)}e${exponent}`;
}

function probabilityOf(machine, steps) {
  const moves = steps.flatMap((step) => step.moves);
  const begins = moves.reduce((sum, move) => sum + Math.log(move.probability), 0);
  const { ending } = machine.states[steps.at(-1).states[0]];
  if (!ending) return `probability 0, but ${fromLogarithm(begins)} as the beginning of a word`;
  const log = begins + Math.log(ending);
  return `probability ${fromLogarithm(log)} (log-probability ${Number(log.toPrecision(4))})`;
}

function answerOf(machine, word) {
  const steps = machine.run(word);
  const isWhole = steps.length > word.length;
  if (machine.isWeighted) return isWhole ? probabilityOf(machine, steps) : "probability 0";
  const accepts = isWhole && steps.at(-1).states.some((state) => machine.states[state].accepting);
  if (machine.isAcceptor) return accepts ? "accepted" : "rejected";
  if (!accepts) return `none, as the word ${isWhole ? "may not end there" : "gets stuck"}`;
  return formatWord(steps.flatMap((step) => step.written)) || "ε";
}

/** [title, answer] for each machine behind the picture. A diff has two. */
export function answersTo(machine, word) {
  const title = `${machine.report ? "The machine's answer" : "Answer"}${word.length ? "" : " to ε"}`;
  if (machine.unknownIn(word) >= 0) return [[title, "none"]];
  const titles = machine.subjects.length > 1 ? ["The first", "The second"] : [title];
  return machine.subjects.map((subject, number) => [titles[number], answerOf(subject, word)]);
}

/** Where the word cannot be followed in the picture: its `place` from 1, and a `text` on why. */
export function obstacleIn(machine, word, steps) {
  const unknown = machine.unknownIn(word);
  if (unknown >= 0) return { place: unknown + 1, text: machine.suggestions(word[unknown]) };
  if (steps.length > word.length) return null;
  const [place, state] = [steps.length, machine.names(steps.at(-1).states)];
  const symbol = machine.visible(word[place - 1]);
  if (machine.inputOf(word[place - 1]) === undefined) {
    return {
      place,
      text: `The picture has no edge for ${symbol}, which the pattern does not name.`,
    };
  }
  const text = machine.hasCounts
    ? `${symbol} was never seen here (step ${place}, in state ${state}).`
    : `${state} has no transition on ${symbol} (step ${place}).`;
  return { place, text };
}

export function hiddenSteps(steps) {
  const hidden = [...steps.keys()].filter((n) => steps[n].moves.some((move) => move.arrow < 0));
  if (!hidden.length) return "";
  const list = hidden.slice(0, 5).join(", ") + (hidden.length > 5 ? ", …" : "");
  return `The path is hidden in the picture at step${hidden.length > 1 ? "s" : ""} ${list}.`;
}
