// The page's one piece of state, `view`, the actions that change it, and `render`, which shows it.

import { byId, counted, element, times } from "./elements.js";
import { Machine } from "./machine.js";
import { showReport } from "./report.js";
import { legendTables, stateDetails, stateEnding } from "./tables.js";
import { Viewport } from "./viewport.js";

const TAPE_REACH = 40; // Of a long word, the tape shows this many steps to either side.
const MOST_OPTIONS = 1000;
const PAN_PIXELS = 60;
const ZOOM = 1.4;

const machine = new Machine(JSON.parse(byId("data").textContent));
const view = { chosen: null, run: null, step: 0, onCounterexample: false };
const picture = byId("picture");
const nodeOf = (state) => byId(`n${state}`);
const edgesOf = (moves) => [...new Set(moves.map((m) => m.arrow))].map((n) => byId(`e${n}`));

const actions = {
  choose(state) {
    view.chosen = state;
    render();
    if (state === null) return;
    // Edges that enter may come from all over the picture.
    viewport.reveal([nodeOf(state), ...edgesOf(machine.leaving[state]), ...near().map(nodeOf)]);
  },
  type(text) {
    if (byId("word").value !== text) byId("word").value = text;
    view.run = machine.run(machine.parse(text));
    view.onCounterexample = text === machine.word;
    actions.go(view.run.steps.length - 1);
  },
  go(step) {
    view.step = Math.max(0, Math.min(step, view.run.steps.length - 1));
    view.chosen = null;
    render();
    const { states, moves } = view.run.steps[view.step];
    if (byId("word").value) viewport.reveal([...states.map(nodeOf), ...edgesOf(moves)]);
  },
  /** Go on from the present word if it has led to this state, or else from a shortest one. */
  read(state, input) {
    const steps = view.run.steps.slice(0, view.step + 1);
    const there = input !== undefined && steps.at(-1).states.includes(state);
    const way = there ? steps.slice(1).map((step) => step.input) : machine.wayTo(state);
    if (way) actions.type(machine.spell(input === undefined ? way : [...way, input]));
  },
  replay(step) {
    actions.type(machine.word);
    actions.go(step);
  },
};

const near = () => machine.leaving[view.chosen].filter((m) => m.arrow >= 0).map((m) => m.target);

function mark(name, elements) {
  for (const marked of picture.querySelectorAll(`.${name}`)) marked.classList.remove(name);
  for (const item of elements) item?.classList.add(name);
}

function render() {
  const { chosen, run, step } = view;
  const [now, past] = [run.steps[step], run.steps.slice(0, step + 1)];
  const running = byId("word").value !== "" && chosen === null;
  const partsOf = (steps) => [
    ...[...new Set(steps.flatMap((each) => each.states))].map(nodeOf),
    ...edgesOf(steps.flatMap((each) => each.moves)),
  ];
  const own = chosen === null ? [] : [...machine.leaving[chosen], ...machine.entering[chosen]];
  const ends = own.filter((move) => move.arrow >= 0).flatMap((move) => [move.source, move.target]);
  picture.classList.toggle("running", running);
  picture.classList.toggle("choosing", chosen !== null);
  mark("taken", running ? partsOf(past) : []);
  mark("now", running ? partsOf([now]) : []);
  mark("chosen", [nodeOf(chosen)]);
  mark("own", edgesOf(own));
  mark("near", [chosen, ...new Set(ends)].map(nodeOf));
  byId("states").value = chosen ?? "";
  byId("all").disabled = chosen === null;
  keepingFocus(byId("details"), stateDetails(machine, chosen ?? now.states[0], actions));
  renderRun();
  followReport?.(view);
}

/** Replace the children. If one had the focus, it goes to their parent and not to the page's top. */
function keepingFocus(parent, children) {
  const had = parent.contains(document.activeElement);
  parent.replaceChildren(...children);
  parent.tabIndex = -1;
  if (had) parent.focus({ preventScroll: true });
}

function renderRun() {
  const { run, step } = view;
  const last = run.steps.length - 1;
  Object.assign(byId("step"), { max: last, value: step, disabled: !last });
  const first = Math.max(1, step - TAPE_REACH);
  const cells = run.steps
    .slice(first, step + TAPE_REACH)
    .map(({ input, written, moves }, offset) => {
      const number = first + offset;
      const look = { className: number <= step ? "read" : "", onclick: () => actions.go(number) };
      const below = machine.hasCounts ? times(moves[0].count) : written;
      const parts = [machine.inputs[input], element("small", {}, below)];
      const cell = element("button", { type: "button", tabIndex: -1, ...look }, ...parts);
      if (number === step) cell.setAttribute("aria-current", "step");
      return element("li", {}, cell);
    });
  const tape = byId("tape");
  keepingFocus(tape, cells);
  tape.scrollTop = (cells[step - first]?.offsetTop ?? 0) - tape.offsetTop - tape.clientHeight / 2;
  const stuck = step === last && run.problem;
  byId("status").className = stuck ? "wrong" : "";
  byId("status").textContent = stuck || describe(run.steps[step], step, last);
}

function describe({ states, written }, step, last) {
  const accepts = states.some((state) => machine.states[state].accepting);
  const verdict = accepts ? "accepted" : "rejected";
  const output = step ? written : written || machine.states[states[0]].output;
  const parts = [
    `${step ? `After ${step} of ${last}` : "At the start"}: state ${machine.names(states)}`,
    output && `wrote ${output}`,
    machine.marksAccepting && (stateEnding(machine.states[states[0]]) ?? verdict),
  ];
  return parts.filter(Boolean).join(", ");
}

function search() {
  const query = byId("search").value.trim().toLowerCase();
  const has = (text) => Boolean(text?.toLowerCase().includes(query));
  const matches = (move) =>
    move.arrow >= 0 && (has(machine.inputs[move.input]) || has(move.written));
  const numbers = [...machine.states.keys()];
  const named = numbers.filter((state) => has(machine.states[state].name));
  named.sort((a, b) => (query ? machine.states[a].name.length - machine.states[b].name.length : 0));
  const moves = query ? machine.leaving.flat().filter(matches) : [];
  const found = [...new Set([...named, ...moves.map((move) => move.source)])];
  const options = found.slice(0, MOST_OPTIONS).map((n) => new Option(machine.states[n].name, n));
  const heading = counted(found.length, "state") + (query ? " found" : "");
  byId("states").replaceChildren(new Option(heading, ""), ...options);
  picture.classList.toggle("searching", moves.length > 0);
  mark("found", query ? [...found.map(nodeOf), ...edgesOf(moves)] : []);
  return found;
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const [back, on] = [() => actions.go(view.step - 1), () => actions.go(view.step + 1)];
  const pan = (right, down) => () => viewport.pan(right * PAN_PIXELS, down * PAN_PIXELS);
  const arrows = event.shiftKey
    ? { ArrowLeft: pan(-1, 0), ArrowRight: pan(1, 0), ArrowUp: pan(0, -1), ArrowDown: pan(0, 1) }
    : { ArrowLeft: back, ArrowRight: on };
  const inFields = {
    word: { ArrowUp: back, ArrowDown: on },
    search: { Enter: () => actions.choose(search()[0] ?? null) },
  };
  const elsewhere = {
    ...arrows,
    "+": () => viewport.zoom(ZOOM),
    "=": () => viewport.zoom(ZOOM),
    "-": () => viewport.zoom(1 / ZOOM),
    0: () => viewport.fit(),
    "/": () => byId("search").focus(),
  };
  const keys = event.target.matches("input, select") ? inFields[event.target.id] : elsewhere;
  if (event.key === "Escape") actions.choose(null);
  if (!keys?.[event.key]) return;
  event.preventDefault();
  keys[event.key]();
}

const followReport = machine.report && showReport(machine.report, machine, actions);
picture.classList.toggle("plain", !Object.keys(machine.key).length);
for (const [color, meaning] of Object.entries(machine.key)) {
  byId("notes").append(element("span", { style: `color: ${color}` }, `━ ${meaning}`));
}
byId("notes").append(...machine.notes.map((note) => element("span", {}, note)));
byId("legend").append(...legendTables(machine.legend));
byId("legend").hidden = !Object.keys(machine.legend).length;
const example = machine.wayTo(machine.states.length - 1)?.slice(0, 3) ?? [];
byId("word").placeholder = example.length ? `such as ${machine.spell(example)}` : "";
const viewport = new Viewport(picture);

picture.onclick = (event) => {
  if (viewport.dragged) return;
  const number = event.target.closest(".node")?.id.match(/^n(\d+)$/)?.[1];
  actions.choose(number === undefined ? null : Number(number));
};
byId("zoom-in").onclick = () => viewport.zoom(ZOOM);
byId("zoom-out").onclick = () => viewport.zoom(1 / ZOOM);
byId("fit").onclick = () => viewport.fit();
byId("word").oninput = (event) => actions.type(event.target.value);
byId("step").oninput = (event) => actions.go(Number(event.target.value));
byId("back").onclick = () => actions.go(view.step - 1);
byId("forward").onclick = () => actions.go(view.step + 1);
byId("search").oninput = () => {
  search();
  actions.choose(null);
};
byId("states").onchange = ({ target }) =>
  actions.choose(target.value ? Number(target.value) : null);
byId("all").onclick = () => actions.choose(null);
addEventListener("keydown", onKey);
search();
actions.type(machine.word);
viewport.fit();
