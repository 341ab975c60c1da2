// The verdict and the findings that the page of an extraction or an audit shows beside the machine.
// A finding is { title, text, content }, and has `follow(view)` if it reacts to the page's state.

import { breakable, byId, counted, element, link, row, shape, table } from "./elements.js";

const [WIDTH, HEIGHT] = [440, 320];
const MOST_NAMES = 30; // More names than this would hide the points.

/** Adds the findings, and returns the function that keeps them in step with the page. */
export function showReport(report, machine, actions) {
  document.body.classList.add("report");
  byId("verdict").append(
    element("p", {}, element("strong", { className: report.verdict }, report.verdict), report.text),
    element("p", { className: "quiet" }, report.facts.join(" · ")),
  );
  const ofAudit = () => [
    byLength(report.curves),
    figures(report.figures),
    ...report.accounts.map(account),
  ];
  const ofExtraction = () => [
    report.space && hiddenSpace(report, machine, actions),
    report.strengths && bySize(report.strengths, [0, 1], report.candidates),
    report.sizes.points.length > 1 && bySize(report.sizes, [], report.candidates),
    drift(report, actions),
  ];
  const findings = report.curves ? ofAudit() : ofExtraction().filter(Boolean);
  for (const { title, text, content } of findings) {
    const parts = [element("h2", {}, title), element("p", { className: "quiet" }, text)];
    byId("findings").append(element("section", {}, ...parts, content ?? ""));
  }
  byId("verdict").hidden = byId("findings").hidden = false;
  return (view) => {
    for (const finding of findings) finding.follow?.(view);
  };
}

/** The linear map from the values' range onto the pixels from `first` to `last`. */
function scaled(values, first, last) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return (value) => first + (last - first) * (high > low ? (value - low) / (high - low) : 0.5);
}

const plot = (label, ...children) =>
  shape(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    ...children,
  );

function hiddenSpace({ space }, machine, actions) {
  const title = "Hidden space";
  const everything = [...space.points, ...space.trail];
  const x = scaled(
    everything.map((point) => point[0]),
    24,
    WIDTH - 24,
  );
  const y = scaled(
    everything.map((point) => point[1]),
    HEIGHT - 14,
    20,
  );
  const members = new Map(space.points.map((point) => [point[2], []]));
  for (const point of space.points) members.get(point[2]).push(point);
  const clouds = new Map();
  const [names, places] = [[], []];
  for (const [state, points] of members) {
    const { name, fill } = machine.states[state];
    const cloud = shape("g", { class: "cloud", fill, "data-state": state });
    for (const [a, b, , word] of points) {
      const tip = shape("title", {}, `${name}, after ${word}`);
      cloud.append(shape("circle", { cx: x(a), cy: y(b), r: 3.5 }, tip));
    }
    const median = (axis) => points.map((p) => p[axis]).sort((p, q) => p - q)[points.length >> 1];
    const place = { x: x(median(0)), y: y(median(1)) - 7, "text-anchor": "middle" };
    const covers = (other) => Math.abs(other.x - place.x) < 24 && Math.abs(other.y - place.y) < 14;
    const shift = place.y < HEIGHT / 2 ? 15 : -15;
    while (places.some(covers)) place.y += shift;
    const label = shape("text", { class: "name", ...place }, name.slice(0, 12));
    if (members.size <= MOST_NAMES) {
      names.push(label);
      places.push(place);
    }
    for (const part of [cloud, label]) part.addEventListener("click", () => actions.choose(state));
    clouds.set(state, cloud);
  }
  const trail = shape("polyline", { class: "trail" });
  const here = shape("circle", { class: "trail", r: 7 });
  const follow = ({ chosen, step, onCounterexample }) => {
    for (const [state, cloud] of clouds) {
      cloud.classList.toggle("faint", chosen !== null && state !== chosen);
    }
    const points = onCounterexample ? space.trail.filter((point) => point[2] <= step) : [];
    trail.setAttribute("points", points.map(([a, b]) => `${x(a)},${y(b)}`).join(" "));
    const last = points.at(-1);
    here.setAttribute("transform", last ? `translate(${x(last[0])} ${y(last[1])})` : "scale(0)");
  };
  return {
    title,
    text: space.text,
    content: plot(title, ...clouds.values(), trail, here, ...names),
    follow,
  };
}

/** A logarithmic x axis with ticks at the `positions`, and a y axis with a rule at each level. */
function axes(name, positions, levels, format) {
  const across = scaled(positions.map(Math.log), 70, WIDTH - 24);
  const x = (position) => across(Math.log(position));
  const y = scaled(levels, HEIGHT - 56, 24);
  const parts = [shape("text", { x: WIDTH / 2, y: HEIGHT - 8 }, name)];
  for (const level of new Set(levels)) {
    parts.push(
      shape("line", { class: "rule", x1: 54, x2: WIDTH - 8, y1: y(level), y2: y(level) }),
      shape("text", { x: 48, y: y(level) + 4, "text-anchor": "end" }, format(level)),
    );
  }
  let lastTick = Number.NEGATIVE_INFINITY;
  for (const position of [...positions].sort((a, b) => a - b)) {
    if (x(position) - lastTick < 30) continue;
    lastTick = x(position);
    const place = { x: lastTick, y: HEIGHT - 30, "text-anchor": "middle" };
    parts.push(shape("text", place, `${position}`));
  }
  return { x, y, parts };
}

/** A value for each number of states, on an axis that takes in the `bounds` too. */
function bySize({ title, text, points, chosen }, bounds, candidates) {
  const sizes = points.map(([states]) => states);
  const values = [...bounds, ...points.map(([, value]) => value)];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const { x, y, parts } = axes("states", sizes, [low, (low + high) / 2, high], (v) => v.toFixed(3));
  const places = points.map(([states, value]) => [x(states), y(value)]);
  parts.push(shape("polyline", { class: "curve", points: places.join(" ") }));
  const shown = element("div", { className: "candidate", role: "status" });
  points.forEach(([states, value], number) => {
    const [cx, cy] = places[number];
    const look = states === chosen ? { r: 7, fill: "#c9304a" } : { r: 5, fill: "#1769aa" };
    const label = `${counted(states, "state")}: ${value}`;
    const button = { class: "point", role: "button", tabindex: 0, "aria-label": label };
    const point = shape("circle", { cx, cy, ...look, ...button }, shape("title", {}, label));
    point.onclick = () => {
      for (const other of parts) other.ariaPressed = other === point ? "true" : null;
      shown.replaceChildren(...candidate(candidates[states] ?? { text: `${label}.` }));
      const reveal = () => shown.scrollIntoView({ block: "nearest" });
      shown.querySelector("img")?.addEventListener("load", reveal);
      reveal();
    };
    point.onkeydown = ({ key }) => key === "Enter" && point.onclick();
    parts.push(point);
  });
  const graph = plot(title, ...parts);
  graph.setAttribute("role", "group");
  return { title, text, content: element("div", {}, graph, shown) };
}

/** A machine of another size. As an image, its picture can neither run code nor share our ids. */
function candidate({ text, picture }) {
  const src = `data:image/svg+xml,${encodeURIComponent(picture)}`;
  return [element("p", {}, text), picture ? element("img", { src, alt: "Its picture" }) : ""];
}

/** Each line is [name, colour, points], and each point [length, accuracy, low, high]. */
function byLength({ lines, reliable }) {
  const title = "Accuracy by length";
  const lengths = lines.flatMap(([, , points]) => points.map(([length]) => length));
  const { x, y, parts } = axes("length", lengths, [0, 0.5, reliable, 1], String);
  const legend = element("p");
  for (const [name, fill, points] of lines) {
    const along = (column) => points.map((point) => `${x(point[0])},${y(point[column])}`);
    const band = [...along(2), ...along(3).reverse()].join(" ");
    parts.push(
      shape("polygon", { points: band, fill, opacity: 0.15 }),
      shape("polyline", { points: along(1).join(" "), fill: "none", stroke: fill }),
    );
    for (const [length, share] of points) {
      const tip = shape("title", {}, `${name}: ${share.toFixed(3)} at length ${length}`);
      parts.push(shape("circle", { cx: x(length), cy: y(share), r: 3.5, fill }, tip));
    }
    if (lines.length > 1)
      legend.append(element("span", { style: `color: ${fill}` }, `●\u00a0${name} `));
  }
  const text = "The bands are 95% intervals.";
  return { title, text, content: element("div", {}, plot(title, ...parts), legend) };
}

function figures([headings, ...cells]) {
  const rows = cells.map((texts) => row(...texts));
  const content = element("div", { className: "figures" }, table("", headings, rows));
  return { title: "Figures", text: "", content };
}

function account({ title, lines }) {
  const content = element("div", { className: "account" }, lines.join("\n"));
  return { title, text: "", content };
}

function drift({ drift: { text, steps } }, actions) {
  const title = "Where they differ";
  if (!steps.length) return { title, text };
  const rows = steps.map(([step, symbol, state, expected, actual, differs]) => {
    const jump = link(`${step}`, () => actions.replay(step), "Go to this step");
    const answer = element("span", { className: differs ? "wrong" : "" }, breakable(actual));
    if (differs) answer.append(" ≠");
    return row(jump, breakable(symbol), state, breakable(expected), answer);
  });
  const headings = ["step", "input", "state", "machine", "model"];
  const content = element("div", { className: "scrolling" }, table("", headings, rows));
  const follow = ({ step, onCounterexample }) => {
    rows.forEach((made, number) => {
      const now = onCounterexample && steps[number][0] === step;
      made.classList.toggle("now", now);
      if (now) content.scrollTop = made.offsetTop - content.clientHeight / 2;
    });
  };
  return { title, text, content, follow };
}
