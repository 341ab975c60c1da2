// Words as people type them. These are twins of the functions in alphabet.py, and
// tests/toolkit/test_page_answers.py holds them to `neuromata run`.

const OTHER = "⍰";

const EMPTY_WORDS = ["", '""', "ε", "ϵ", "ɛ", "𝜀", "λ", "<eps>", "<epsilon>"];
const BLANK = "[\\p{White_Space}\\x1c-\\x1f]"; // What Python takes for one.
const BLANKS = new RegExp(`${BLANK}+`, "u");
const OUTER_BLANKS = new RegExp(`^${BLANK}+|${BLANK}+$`, "gu");
const SPELLED = /^(?:[^ "]|"(?:[^"]|"")")(?: (?:[^ "]|"(?:[^"]|"")"))*$/u;
const CATEGORY_TESTS = { "\\d": /\p{Nd}/u, "\\w": /[\p{L}\p{N}_]/u, "\\s": BLANKS };

const stripped = (text) => text.replace(OUTER_BLANKS, "");
const isLetter = (symbol) => [...symbol].length === 1;

/** Split at the separator. Double quotes keep a symbol whole, as in CSV. */
function splitTokens(text, separator) {
  if (!text.includes('"')) {
    return separator === " " ? text.split(BLANKS).filter(Boolean) : text.split(",").map(stripped);
  }
  const cell = new RegExp(` *(?:"((?:[^"]|"")*)"?)?([^${separator}]*)${separator}`, "g");
  const cells = [...`${stripped(text)}${separator}`.matchAll(cell)];
  return cells.map(([, quoted = "", rest]) => quoted.replaceAll('""', '"') + rest);
}

/** Symbols between blanks or commas, or letters run together. `alphabet` is a Set. */
export function parseWord(text, alphabet) {
  if (alphabet.has(text)) return [text];
  const letters = [...alphabet].every(isLetter);
  const isOpen = letters && alphabet.has(OTHER);
  if (EMPTY_WORDS.includes(isOpen ? text : stripped(text))) return [];
  if (isOpen || (letters && alphabet.has(" "))) {
    const hasQuotes = text.includes('"');
    if (!(SPELLED.test(text) && (hasQuotes || !alphabet.has(" ")))) return [...text];
    const isOurs = formatWord(splitTokens(text, " ")) === text;
    if (hasQuotes && alphabet.has('"') && !isOurs) return [...text];
  }
  const tokens = splitTokens(text, " ");
  for (const reading of [tokens, text.split(" ").filter(Boolean)]) {
    if (reading.every((symbol) => alphabet.has(symbol))) return reading;
  }
  if (text.includes(",") && !alphabet.has(",") && !isOpen) {
    const betweenCommas = splitTokens(text, ",");
    if (letters || alphabet.has(betweenCommas[0])) return betweenCommas;
  }
  return letters ? [...tokens.join("")] : tokens;
}

/** A word as `parseWord` reads it back. */
export function formatWord(word, alphabet = new Set()) {
  const needsQuotes = (s) => BLANKS.test(s) || s.includes('"') || EMPTY_WORDS.includes(s);
  const shown = word.map((s) => (needsQuotes(s) ? `"${s.replaceAll('"', '""')}"` : s));
  const joined = alphabet.has(" ") && [...shown, ...alphabet].every(isLetter);
  return shown.join(joined ? "" : " ");
}

/** The input for a symbol that the machine does not name. A stand-in is [sort, input or null]. */
export function standInFor(symbol, standIns) {
  const fits = (sort) =>
    (sort === "symbol" && symbol !== "") ||
    (isLetter(symbol) && (CATEGORY_TESTS[sort]?.test(symbol) ?? true));
  return standIns.find(([sort]) => fits(sort))?.[1];
}
