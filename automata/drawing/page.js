// The page's one piece of state, `view`, the actions that change it, and `render`, which shows it.

import { answersTo, hiddenSteps, obstacleIn } from "./answers.js";
import { byId, counted, element, times } from "./elements.js";
import { Machine } from "./machine.js";
import { showReport } from "./report.js";
import { legendTables, stateDetails, stateEnding } from "./tables.js";
import { Viewport } from "./viewport.js";

const MOST_OPTIONS = 1000;
const PAN_PIXELS = 60;
const ZOOM = 1.4;

const machine = new Machine(JSON.parse(byId("data").textContent));
const view = { chosen: null, word: [], steps: [], step: 0, onCounterexample: false, replaced: [] };
const givenText = machine.spell(machine.word);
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
    view.word = machine.parse(text);
    view.steps = machine.run(view.word);
    view.onCounterexample = text === givenText;
    renderWord();
    actions.go(view.steps.length - 1);
  },
  /** Put another word in the field, and keep the present one for `undo`. */
  replace(text) {
    const present = byId("word").value;
    if (present && present !== text) view.replaced.push(present);
    actions.type(text);
  },
  undo() {
    actions.type(view.replaced.pop());
    byId("word").focus();
  },
  go(step) {
    view.step = Math.max(0, Math.min(step, view.steps.length - 1));
    view.chosen = null;
    render();
    const { states, moves } = view.steps[view.step];
    if (byId("word").value) viewport.reveal([...states.map(nodeOf), ...edgesOf(moves)]);
  },
  /** Go on from the present word if it has led to this state, or else from a shortest one. */
  read(state, input) {
    const there = input !== undefined && view.steps[view.step].states.includes(state);
    const way = there ? view.word.slice(0, view.step) : machine.wayTo(state);
    if (way) actions.replace(machine.spell(way.concat(machine.symbols[input] ?? [])));
  },
  replay(step) {
    actions.replace(givenText);
    actions.go(step);
  },
};

const near = () => machine.leaving[view.chosen].filter((m) => m.arrow >= 0).map((m) => m.target);

function mark(name, elements) {
  for (const marked of picture.querySelectorAll(`.${name}`)) marked.classList.remove(name);
  for (const item of elements) item?.classList.add(name);
}

function render() {
  const { chosen, steps, step } = view;
  const [now, past] = [steps[step], steps.slice(0, step + 1)];
  const running = byId("word").value !== "" && chosen === null;
  const partsOf = (some) => [
    ...[...new Set(some.flatMap((each) => each.states))].map(nodeOf),
    ...edgesOf(some.flatMap((each) => each.moves)),
  ];
  const own = chosen === null ? [] : [...machine.leaving[chosen], ...machine.entering[chosen]];
  const ends = own.filter((move) => move.arrow >= 0).flatMap((move) => [move.source, move.target]);
  picture.classList.toggle("running", running);
  byId("path-key").hidden = !running || !picture.classList.contains("plain");
  picture.classList.toggle("choosing", chosen !== null);
  mark("taken", running ? partsOf(past) : []);
  mark("now", running ? partsOf([now]) : []);
  mark("chosen", [nodeOf(chosen)]);
  mark("own", edgesOf(own));
  mark("near", [chosen, ...new Set(ends)].map(nodeOf));
  byId("states").value = chosen ?? "";
  byId("all").disabled = chosen === null;
  keepingFocus(byId("details"), stateDetails(machine, chosen ?? now.states[0], actions));
  renderStep();
  followReport?.(view);
}

/** Replace the children. If one had the focus, it goes to their parent and not to the page's top. */
function keepingFocus(parent, children) {
  const had = parent.contains(document.activeElement);
  parent.replaceChildren(...children);
  parent.tabIndex = -1;
  if (had) parent.focus({ preventScroll: true });
}

/** What depends on the word, and not on the step: its tape and its answer. */
function renderWord() {
  const { word, steps } = view;
  const obstacle = obstacleIn(machine, word, steps);
  const cells = document.createDocumentFragment();
  word.forEach((symbol, index) => {
    const [number, step] = [index + 1, steps[index + 1]];
    const blocks = number === obstacle?.place;
    const below = step && (machine.hasCounts ? times(step.moves[0].count) : step.written.join(" "));
    const look = { className: blocks ? "obstacle" : "", disabled: !step, tabIndex: -1 };
    const parts = [machine.visible(symbol), element("small", {}, blocks ? "✗" : (below ?? ""))];
    const onclick = () => actions.go(number);
    cells.append(
      element("li", {}, element("button", { type: "button", onclick, ...look }, ...parts)),
    );
  });
  keepingFocus(byId("tape"), [cells]);
  byId("undo").hidden = !view.replaced.length;
  byId("obstacle").textContent = obstacle?.text ?? "";
  byId("hidden-steps").textContent = hiddenSteps(steps);
  const line = ([title, text]) => element("p", {}, `${title}: `, element("strong", {}, text));
  byId("answers").replaceChildren(...answersTo(machine, word).map(line));
}

function renderStep() {
  const { word, steps, step } = view;
  Object.assign(byId("step"), { max: steps.length - 1, value: step, disabled: steps.length < 2 });
  const tape = byId("tape");
  const cells = tape.querySelectorAll("button");
  cells.forEach((cell, index) => {
    cell.classList.toggle("read", index < step);
    cell.ariaCurrent = index === step - 1 ? "step" : null;
  });
  const shown = (step === steps.length - 1 && tape.querySelector(".obstacle")) || cells[step - 1];
  tape.scrollTop = (shown?.offsetTop ?? 0) - tape.offsetTop - tape.clientHeight / 3;
  const { states, written } = steps[step];
  const parts = [
    `${step ? `After ${step} of ${word.length}` : "At the start"}: state ${machine.names(states)}`,
    written.length && `wrote ${written.join(" ")}`,
    step === word.length && stateEnding(machine.states[states[0]]),
  ];
  byId("place").textContent = parts.filter(Boolean).join(", ");
}

function search() {
  const query = byId("search").value.trim().toLowerCase();
  const has = (text) => Boolean(text?.toLowerCase().includes(query));
  // A Moore machine's output belongs to the state that shows it, and not to the moves into it.
  const writes = (move) => !machine.states[move.target].output && has(move.written);
  const matches = (move) => has(machine.inputs[move.input]) || writes(move);
  const numbers = [...machine.states.keys()];
  const named = numbers.filter((state) => has(machine.states[state].name));
  named.sort((a, b) => (query ? machine.states[a].name.length - machine.states[b].name.length : 0));
  const showing = numbers.filter((state) => has(machine.states[state].output));
  const moves = query ? machine.leaving.flat().filter(matches) : [];
  const found = [...new Set([...named, ...showing, ...moves.map((move) => move.source)])];
  const options = found.slice(0, MOST_OPTIONS).map((n) => new Option(machine.states[n].name, n));
  const heading = counted(found.length, "state") + (query ? " found" : "");
  byId("states").replaceChildren(new Option(heading, ""), ...options);
  picture.classList.toggle("searching", moves.length > 0);
  mark("found", query ? [...found.map(nodeOf), ...edgesOf(moves)] : []);
  return found;
}

function onKey(event) {
  const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z";
  if (isUndo && view.replaced.length && event.target.id !== "search") {
    event.preventDefault();
    actions.undo();
  }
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
byId("undo").onclick = actions.undo;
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
actions.type(givenText);
viewport.fit();
