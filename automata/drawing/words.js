// Words as people type them. These are twins of the functions in alphabet.py, and
// tests/toolkit/test_page_answers.py holds them to `neuromata run`.

export const OTHER = "⍰";

const EMPTY_WORDS = ["", '""', "ε", "ϵ", "ɛ", "𝜀", "λ", "<eps>", "<epsilon>"];
const BLANK = "[\\p{White_Space}\\x1c-\\x1f]"; // What Python takes for one.
const BLANKS = new RegExp(`${BLANK}+`, "u");
const OUTER_BLANKS = new RegExp(`^${BLANK}+|${BLANK}+$`, "gu");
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
  if (EMPTY_WORDS.includes(stripped(text))) return [];
  const letters = [...alphabet].every(isLetter);
  if (letters && !text.includes('"')) {
    const spaced = /^[^ ]( [^ ])*$/u.test(text);
    if (alphabet.has(" ") || (alphabet.has(OTHER) && !spaced)) return [...text];
  }
  const tokens = splitTokens(text, " ");
  for (const reading of [tokens, text.split(" ").filter(Boolean)]) {
    if (reading.every((symbol) => alphabet.has(symbol))) return reading;
  }
  if (text.includes(",") && !alphabet.has(",") && !alphabet.has(OTHER)) {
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

/** `categories` are those of Python whose ASCII letters are all in the alphabet. */
export const otherStandsFor = (symbol, categories) =>
  isLetter(symbol) && !categories.some((name) => CATEGORY_TESTS[name].test(symbol));
