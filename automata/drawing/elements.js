// Making elements. Strings become text nodes, so users' text can never be markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** A long name may break between its parts, as in Client·Hello or c1_·Closed. */
export function breakable(text) {
  const parts = text.split(/(?<=[a-z])(?=[A-Z])|(?<=[_,(])(?=[^_])/);
  return element("span", {}, ...parts.flatMap((part) => [part, element("wbr", {})]));
}

export const link = (text, onclick, title = "") =>
  element("button", { type: "button", className: "link", onclick, title }, text);

export const row = (...cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));

export function table(caption, headings, rows) {
  const body = element("tbody", {});
  for (const made of rows) body.append(made);
  const head = element("tr", {}, ...headings.map((text) => element("th", { scope: "col" }, text)));
  return element("table", {}, element("caption", {}, caption), element("thead", {}, head), body);
}

export const times = (count) => `${count.toLocaleString("en")}×`;

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
