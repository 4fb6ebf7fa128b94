// Where a prompt is written, with its files and, with `webadvanced`, the commands.

import { address, post, send } from "../api.js";
import { attempt, fill, form, h, icon, iconButton, toast } from "../dom.js";

const MAX_SUGGESTED = 6;

/** @typedef {{name: string, read?: import("./thread.js").Attached}} Chosen */

/**
 * By conversation, so that a look at another page loses none.
 * @type {Map<string, Chosen[]>}
 */
const chosenFiles = new Map();
/** Draws the composer that is shown now, which an upload may outlast. */
let redraw = () => {};
/** @type {Promise<{suggestions: {text: string, summary: string}[]}> | undefined} */
let known;

/**
 * @param {string} uuid
 * @param {import("../api.js").Info} info
 * @param {() => void} onSent
 */
export function composer(uuid, info, onSent) {
  const files = chosenFiles.get(uuid) ?? [];
  chosenFiles.set(uuid, files);
  let [isBusy, isSending] = [false, false];
  const field = h("textarea", { rows: 1, placeholder: `Message ${info.name}`, "aria-label": "Message", oninput, onkeydown, onpaste });
  const [chips, suggested] = [h("ul", { class: "chips" }), h("div", { class: "suggested" })];
  /** @type {HTMLInputElement} */
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: () => (attach(picker.files), (picker.value = "")) });
  const sender = h("button", { class: "primary round", "aria-label": "Send", title: "Send" }, icon("send"));
  const stopper = iconButton("stop", "Stop", () => post("result", { uuid, request: "stop" }));
  stopper.className = "round";
  field.value = sessionStorage.getItem(`draft-${uuid}`) ?? "";

  function draw() {
    const chip = (/** @type {Chosen} */ own) =>
      h("li", { "aria-busy": String(!own.read) }, icon("file"), h("span", {}, own.name), iconButton("close", `Remove ${own.name}`, () => drop(own)));
    fill(chips, ...files.map(chip));
    [sender.hidden, stopper.hidden] = [isBusy, !isBusy];
    sender.disabled = files.some(({ read }) => !read) || !(field.value.trim() || files.length);
    field.style.height = "auto";
    if (field.isConnected) field.style.height = `${field.scrollHeight}px`;
  }

  /** @param {Chosen} own */
  function drop(own) {
    if (files.includes(own)) files.splice(files.indexOf(own), 1);
    draw();
  }

  /** @param {File} file */
  async function add(file) {
    if (files.length >= info.maxattachments) throw new Error(`A message has at most ${info.maxattachments} files.`);
    if (file.size > info.maxattachmentbytes) throw new Error(`${file.name} is over ${info.maxattachmentbytes >> 20} MiB.`);
    /** @type {Chosen} */
    const own = { name: file.name };
    files.push(own);
    draw();
    try {
      own.read = await send(`api/attach?${new URLSearchParams({ name: file.name })}`, { method: "POST", body: file });
      own.read?.warnings?.forEach((warning) => toast(`${file.name}: ${warning}`, true));
    } finally {
      if (!own.read) drop(own);
      redraw();
    }
  }

  /** @param {FileList | null | undefined} list */
  function attach(list) {
    [...((info.useattach && list) || [])].forEach((file) => attempt(() => add(file)));
  }

  /** @param {ClipboardEvent} event */
  function onpaste({ clipboardData }) {
    // A spreadsheet's cells come as text and as a picture of them.
    if (!clipboardData?.getData("text/plain")) attach(clipboardData?.files);
  }

  /** @param {string} text */
  function put(text) {
    field.value = text;
    field.focus();
    return oninput();
  }

  async function oninput() {
    const typed = field.value;
    draw();
    // A command may hold a key.
    if (typed && !(info.webadvanced && /^\/\w+\s/.test(typed)) && typed.length < 1e6) sessionStorage.setItem(`draft-${uuid}`, typed);
    else sessionStorage.removeItem(`draft-${uuid}`);
    /** @type {{text: string, summary: string}[]} */
    const all = info.webadvanced && typed.startsWith("/") ? (await (known ??= post("api/suggestions"))).suggestions : [];
    const finishing = all.filter(({ text }) => text.startsWith(typed) && !text.slice(typed.length).includes(" ")).slice(0, MAX_SUGGESTED);
    const offer = (/** @type {{text: string, summary: string}} */ { text, summary }) =>
      h("button", { type: "button", class: "bare", value: text, onclick: () => put(`${text} `) }, h("strong", {}, text), h("span", {}, summary.replaceAll("`", "")));
    if (typed === field.value) fill(suggested, ...finishing.map(offer));
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const first = suggested.querySelector("button");
    if (event.key === "Escape" && first) return event.stopPropagation(), fill(suggested);
    const completes = event.key === "Tab" && !event.shiftKey && first;
    // On a phone, Enter is the only way to a new line.
    const sends = event.key === "Enter" && !event.shiftKey && !event.isComposing && !matchMedia("(pointer: coarse)").matches;
    if (completes || sends) event.preventDefault();
    return completes ? first.click() : sends && submit();
  }

  async function submit() {
    if (isSending || sender.disabled) return;
    if (isBusy) return toast("Wait for this turn, answer its question, or stop it.");
    const [prompt, sent] = [field.value, [...files]];
    const [isMove, id] = (info.webadvanced && prompt.trim().match(/^\/(?:clear|restore ([\w-]+))$/)) || [];
    if (isMove) return void (location.hash = address("chat", id ? { id } : { new: "" }));
    isSending = true;
    await post("prompt", { uuid, prompt: prompt.trim(), attachments: sent.map(({ read }) => read) }).finally(() => (isSending = false));
    sent.forEach(drop);
    onSent();
    await put(field.value.startsWith(prompt) ? field.value.slice(prompt.length) : field.value);
  }

  const attacher = info.useattach && iconButton("attach", "Attach files", () => picker.click());
  const element = form("composer", submit, suggested, h("div", { class: "box" }, chips, h("div", { class: "row" }, attacher, picker, field, sender, stopper)));
  redraw = draw;
  draw();
  requestAnimationFrame(draw);
  return {
    element,
    // On a phone, that would bring up the keyboard.
    focus: () => matchMedia("(hover: hover)").matches && field.focus(),
    stop: () => isBusy && stopper.click(),
    /** @param {string} text */
    putBack: (text) => put([text, field.value].filter(Boolean).join("\n")),
    /** @param {boolean} now */
    setBusy(now) {
      if (isBusy !== (isBusy = now)) draw();
    },
    /** @param {HTMLElement} area */
    takeDrops(area) {
      area.addEventListener("dragover", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
      area.addEventListener("drop", (event) => event.dataTransfer?.files.length && (event.preventDefault(), attach(event.dataTransfer.files)));
    },
  };
}
