// Making elements. Text goes in as text; only `markup.js` takes HTML.

/** @typedef {Node | string | false | null | undefined} Child */

const ICONS = {
  add: "M12 5v14M5 12h14",
  attach: "M19 11.5l-7 7a4.5 4.5 0 0 1-6.4-6.4l7.5-7.5a3 3 0 0 1 4.3 4.3l-7.4 7.4a1.5 1.5 0 0 1-2.2-2.2l6.7-6.7",
  back: "M15 6l-6 6 6 6",
  close: "M6 6l12 12M18 6L6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  edit: "M4 20l1-4L16 5l3 3L8 19zM14 7l3 3",
  expand: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  file: "M6 3h8l4 4v14H6zM14 3v4h4",
  folder: "M3 6h6l2 2h10v11H3z",
  list: "M4 7h16M4 12h16M4 17h10",
  minus: "M5 12h14",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M7 7h10v10H7z",
  theme: "M20 14a8 8 0 1 1-10-10 7 7 0 0 0 10 10z",
  trash: "M5 7h14M10 4h4M7 7l1 13h8l1-13",
};

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} attributes A function listens.
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice(2), (event) => attempt(() => value(event)));
    } else if (value !== undefined && value !== false) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  return fill(element, ...children);
}

/**
 * @template {Element} Filled
 * @param {Filled} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
  return element;
}

/** @param {string} selector */
export const one = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  Object.entries({ viewBox: "0 0 24 24", "aria-hidden": "true", class: "icon" }).forEach(([key, value]) => svg.setAttribute(key, value));
  path.setAttribute("d", ICONS[name]);
  return fill(svg, path);
}

/**
 * @param {keyof typeof ICONS} name
 * @param {string} label
 * @param {() => unknown} onclick
 */
export const iconButton = (name, label, onclick) =>
  h("button", { type: "button", class: "bare", "aria-label": label, title: label, onclick }, icon(name));

/**
 * @param {string} label
 * @param {() => unknown} onclick
 */
export const button = (label, onclick, style = "") => h("button", { type: "button", class: style, onclick }, label);

/**
 * @param {string} style
 * @param {() => unknown} submit
 * @param {...Child} children
 */
export function form(style, submit, ...children) {
  return h("form", { class: style, onsubmit: (event) => (event.preventDefault(), submit()) }, ...children);
}

/**
 * @param {string} title
 * @param {...Child} children
 */
export const empty = (title, ...children) => h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, ...children));

/** @param {string} text */
export const code = (text) => h("code", {}, text);

/**
 * A message, with what it has in backticks as code.
 * @param {string} text
 */
export const ticked = (text) => text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? code(part) : part));

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} text */
export function toast(text, isFault = false) {
  const shown = h("p", { class: isFault ? "toast fault" : "toast" }, text.replaceAll("`", ""));
  one("#toasts").append(shown);
  setTimeout(() => shown.remove(), isFault ? 8000 : 2500);
}

/**
 * Shows a failure, unless the page has only been left.
 * @param {() => unknown} work
 */
export async function attempt(work) {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof DOMException && error.name === "AbortError")) toast(messageOf(error), true);
  }
}

/**
 * Opens it, and takes it out of the page once it is closed.
 * @param {string} label
 * @param {...Child} children
 */
export function dialog(label, ...children) {
  /** @type {HTMLDialogElement} */
  const own = h("dialog", { "aria-label": label, onclose: () => own.remove() }, ...children);
  document.body.append(own);
  own.showModal();
  return own;
}

/**
 * @param {string} question
 * @param {string} detail
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
export function confirmed(question, detail, verb) {
  const choices = h("div", { class: "actions" }, button("Cancel", () => own.close()), button(verb, () => own.close("yes"), "danger"));
  const own = dialog(question, h("h2", {}, question), h("p", { class: "quoted" }, detail), choices);
  return new Promise((resolve) => own.addEventListener("close", () => resolve(own.returnValue === "yes")));
}

/** @param {string} text */
export async function copy(text) {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text);
  } else {
    // Without HTTPS, another machine's browser has only the older way.
    const field = document.body.appendChild(h("textarea", { class: "unseen" }, text));
    field.select();
    document.execCommand("copy");
    field.remove();
  }
  toast("Copied");
}

/**
 * @param {string} name
 * @param {Blob} blob
 */
export function download(name, blob) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun, plural = `${noun}s`) => `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;

/** @param {number} ms */
export const duration = (ms) => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);

/** @param {number} bytes */
export const size = (bytes) => (bytes < 1024 ? `${bytes} B` : `${Number((bytes / 1024).toFixed(1))} KiB`);

/** @param {number | string} time */
export function when(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, isToday ? { timeStyle: "short" } : { dateStyle: "medium" });
}

/** @param {number} ms */
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
