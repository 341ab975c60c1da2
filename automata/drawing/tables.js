// The tables beside the picture, in which nothing is abridged.

import { breakable, counted, element, link, row, table, times } from "./elements.js";
import { EPSILON } from "./machine.js";

const MOST_INPUTS = 6; // More than this in one row are folded away.
const MOST_ROWS = 200;

/** How many sessions ended in the state, or null in a machine without counts. */
export function stateEnding({ endCount }) {
  if (endCount === null) return null;
  return endCount ? `${counted(endCount, "session")} ended here` : "an end was never seen here";
}

const totalCount = (moves) => moves.reduce((sum, move) => sum + move.count, 0);

/** All about one state. `actions` has choose(state) and read(state, input). */
export function stateDetails(machine, number, actions) {
  const state = machine.states[number];
  const way = machine.wayTo(number);
  const facts = [
    state.start && "start",
    machine.hasCounts && `visited ${times(totalCount(machine.leaving[number]) + state.endCount)}`,
    machine.marksAccepting &&
      (stateEnding(state) ?? (state.accepting ? "accepting" : "not accepting")),
    state.output && `output ${state.output}`,
    state.ending && `ends with probability ${Number(state.ending.toPrecision(3))}`,
    state.note,
    !way && "no word reaches it",
  ].filter(Boolean);
  const parts = [
    element("h2", {}, `State ${state.name}`),
    element("p", { className: "quiet" }, facts.join(" · ")),
  ];
  if (way?.length) {
    const word = link(machine.spell(way), () => actions.read(number), "Run this word");
    parts.push(element("p", {}, "Reached by ", word));
  }
  const entering = machine.entering[number].filter((move) => move.source !== number);
  return [
    ...parts,
    ...movesTable(machine, "Leaving", machine.leaving[number], "target", actions),
    ...movesTable(machine, "Entering", entering, "source", actions),
  ];
}

function movesTable(machine, caption, moves, end, actions) {
  if (!moves.length) return [];
  const groups = new Map();
  for (const move of moves) {
    const key = `${move[end]} ${move.written}`;
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(move);
  }
  const weight = (group) =>
    group.reduce((sum, move) => sum + (move.count ?? move.probability ?? 0), 0);
  const ordered = [...groups.values()].sort((a, b) => weight(b) - weight(a) || a.length - b.length);
  const writes = !machine.isAcceptor;
  const rows = ordered.slice(0, MOST_ROWS).map((group) => {
    const other = link(machine.states[group[0][end]].name, () => actions.choose(group[0][end]));
    const output = writes ? [withCode(machine, "outputs", group[0].written || "ε")] : [];
    return row(inputsCell(machine, group, actions), ...output, other);
  });
  const cut = ordered.length > MOST_ROWS ? ` (${MOST_ROWS} of ${ordered.length} rows)` : "";
  const headings = ["input", ...(writes ? ["output"] : []), end === "target" ? "to" : "from"];
  return [table(caption + cut, headings, rows)];
}

/** A symbol, after the code that stands for it in the picture. */
function withCode(machine, role, symbol) {
  const code = Object.entries(machine.legend[role] ?? {}).find((entry) => entry[1] === symbol);
  const text = breakable(symbol);
  if (code) text.prepend(element("b", {}, code[0]), " ");
  return text;
}

function inputsCell(machine, moves, actions) {
  const links = () =>
    moves.map(({ source, input, probability, count }) => {
      const seen = count ? `${times(count)}, ` : "";
      const chance =
        probability === undefined ? "" : ` (${seen}${Number(probability.toPrecision(3))})`;
      const read = () => actions.read(source, input === EPSILON ? undefined : input);
      const name = withCode(machine, "inputs", machine.inputName(input));
      name.append(chance);
      return link(name, read, "Read this input here");
    });
  if (moves.length <= MOST_INPUTS) return element("div", { className: "inputs" }, ...links());
  const summary = element("summary", {}, counted(moves.length, "input"));
  const folded = element("details", { className: "inputs" }, summary);
  folded.addEventListener("toggle", () => folded.append(...links()), { once: true });
  return folded;
}

export function legendTables(legend) {
  return Object.entries(legend).map(([role, codes]) => {
    const rows = Object.entries(codes).map(([code, symbol]) => row(code, breakable(symbol)));
    return table("", ["code", role.slice(0, -1)], rows);
  });
}
