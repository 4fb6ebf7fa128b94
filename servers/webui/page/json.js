// JSON whose numbers keep their digits. JavaScript's own would turn 1234567890123456789 into 1234567890123456800, and 1.10 into 1.1.

/** While JSON passes through the browser's parser or printer, a string that starts with this stands for a number. */
const MARKER = `number-${crypto.getRandomValues(new Uint32Array(4)).join("")}:`;
const MARKED = new RegExp(`"${MARKER}([^"]*)"`, "g");
/** An escape, a quote, or what is a number unless it is inside a string. */
const TOKEN = /\\.|"|-?\d[\d.eE+-]*/g;

/** A number as it was written. In arithmetic it counts as the nearest double. */
class Literal {
  /** @param {string} digits */
  constructor(digits) {
    this.digits = digits;
  }

  valueOf() {
    return Number(this.digits);
  }

  toString() {
    return this.digits;
  }

  toJSON() {
    return MARKER + this.digits;
  }
}

/**
 * Like `JSON.parse`, but a number that would be printed differently becomes a `Literal`.
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  const plain = JSON.parse(text);
  let isInString = false;
  const marked = text.replace(TOKEN, (token) => {
    if (token === '"') isInString = !isInString;
    return isInString || token === '"' || String(Number(token)) === token ? token : `"${MARKER}${token}"`;
  });
  if (marked.length === text.length) return plain;
  return JSON.parse(marked, (_, value) => (typeof value === "string" && value.startsWith(MARKER) ? new Literal(value.slice(MARKER.length)) : value));
}

/**
 * Like `JSON.stringify`, with each `Literal` as its digits.
 * @param {unknown} value
 * @param {number} [indent]
 */
export const stringify = (value, indent) => (JSON.stringify(value, null, indent) ?? "null").replace(MARKED, "$1");

/**
 * The value of a number field, where `007` and `.5` are allowed although JSON has no such spellings.
 * @param {string} typed
 */
export const numberOf = (typed) => parse(typed.replace(/^(-?)0*(?=\d)/, "$1").replace(/^(-?)\./, (_, sign) => `${sign}0.`));
