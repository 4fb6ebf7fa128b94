// The exchanges of a conversation. Each is changed in place, so that what is open or selected stays so.

import { copy, count, duration, fill, h, icon, iconButton, ticked } from "../dom.js";
import { parse, stringify } from "../json.js";
import { showHtml } from "../markup.js";
import { ask, holdAnswers } from "../questions.js";

/**
 * @typedef {{name: string, text: string, image?: {mimeType: string, data: string} | null, warnings?: string[]}} Attached
 * @typedef {{at: number, note: string | null, text: string, arguments: any, ok: boolean | null, ms: number | null, result: string}} Act
 * @typedef {object} Entry
 * @property {number} at
 * @property {string} text It comes once, with `files`.
 * @property {Attached[]} files
 * @property {Act[]} activity Those that have changed.
 * @property {{title: string, status: string}[]} plan
 * @property {boolean} planning
 * @property {string} answer
 * @property {string} html
 * @property {string | null} remark
 * @property {"running" | "answered" | "stopped" | "failed"} state
 * @property {number} tokens
 */

/** Within so many pixels of the end, the thread follows what arrives. */
const NEAR_THE_END = 80;

/** @param {Attached} file */
function attached({ name, text, image }) {
  if (image) return h("img", { class: "thumbnail", src: `data:${image.mimeType};base64,${image.data}`, alt: name, title: name });
  return h("details", { class: "file" }, h("summary", {}, icon("file"), h("span", {}, name)), h("pre", { tabindex: 0 }, text));
}

/** @param {string} text */
function indented(text) {
  try {
    return stringify(parse(text), 2);
  } catch {
    return text;
  }
}

/** @param {Act} act */
function line({ note, text, arguments: given, ok, ms, result }) {
  if (note) return h("li", { class: `note ${note}` }, text);
  const brief = Object.entries(given ?? {}).map(([key, value]) => `${key}=${typeof value === "string" ? value : stringify(value)}`);
  const [style, label] = ok === null ? ["waits", "Without a result"] : ok ? ["worked", "Worked"] : ["failed", "Failed"];
  const mark = h("span", { class: `mark ${style}`, role: "img", "aria-label": label });
  const summary = h("summary", {}, mark, h("strong", {}, text), h("span", { class: "brief" }, brief.join(" ").slice(0, 200)), ms !== null && h("small", {}, duration(ms)));
  const parts = [brief.length && stringify(given, 2), indented(result)].map((own) => !!own && h("pre", { tabindex: 0 }, own));
  return h("li", {}, h("details", {}, summary, ...parts));
}

class Exchange {
  summary = h("summary");
  lines = h("ul");
  activity = h("details", { class: "activity", hidden: true }, this.summary, this.lines);
  plan = h("ol", { class: "plan", "aria-label": "Plan", hidden: true });
  answer = h("div", { class: "prose answer" });
  foot = h("div", { class: "foot" });
  /** @type {Entry | undefined} */
  last;

  /** @param {Entry} entry */
  constructor({ text, files }) {
    this.text = text;
    this.files = files;
    const asked = h("div", { class: "asked" }, !!text && h("p", {}, text), ...files.map(attached));
    this.element = h("article", {}, asked, this.activity, this.plan, this.answer, this.foot);
  }

  /** @param {Entry} entry */
  update(entry) {
    const [earlier, isRunning] = [this.last, entry.state === "running"];
    this.last = entry;
    for (const act of entry.activity) {
      const old = this.lines.children[act.at];
      if (old) old.replaceWith(line(act));
      else this.lines.append(line(act));
    }
    const [calls, failures, notices] = [".mark", ".failed", ".notice"].map((own) => this.lines.querySelectorAll(own).length);
    const counts = [calls && count(calls, "tool call"), failures && `${failures} failed`, notices && count(notices, "notice")];
    this.summary.textContent = ["Activity", ...counts].filter(Boolean).join(" · ");
    this.activity.hidden = !this.lines.children.length;
    this.element.classList.toggle("running", isRunning);
    this.plan.hidden = !entry.plan.length;
    const step = (/** @type {Entry["plan"][0]} */ { title, status }) => h("li", { class: status }, title, h("span", { class: "unseen" }, ` (${status.replace("_", " ")})`));
    fill(this.plan, ...entry.plan.map(step));
    if (entry.state !== earlier?.state) this.activity.open = isRunning;
    if (entry.html !== earlier?.html || entry.state !== earlier.state) showHtml(this.answer, entry.html, { isFinal: !isRunning });
    const footing = (/** @type {Entry | undefined} */ own) => JSON.stringify([own?.state, own?.planning, own?.tokens, own?.remark]);
    if (footing(entry) !== footing(earlier)) this.drawFoot(entry);
  }

  /** @param {Entry} entry */
  drawFoot({ state, planning, tokens, remark, answer }) {
    fill(
      this.foot,
      !!remark && h("p", { class: state === "failed" ? "banner" : "banner mild" }, ...ticked(remark)),
      state === "running" && h("span", { class: "working" }, planning ? "Planning…" : "Working…"),
      state === "stopped" && h("span", {}, "Stopped"),
      !!answer && iconButton("copy", "Copy the answer", () => copy(answer)),
      tokens > 0 && h("span", {}, count(tokens, "token")),
    );
  }
}

export class Thread {
  /** @type {Exchange[]} */
  exchanges = [];
  list = h("div");
  questions = h("div");
  announcer = h("p", { class: "unseen", role: "status" });
  follows = true;

  /** @param {HTMLElement} welcome */
  constructor(welcome) {
    this.welcome = welcome;
    welcome.hidden = true;
    const column = h("div", { class: "column" }, welcome, this.list, this.questions, this.announcer);
    let top = 0;
    const onscroll = () => {
      const { scrollTop, scrollHeight, clientHeight } = this.element;
      this.follows = scrollHeight - scrollTop - clientHeight < NEAR_THE_END || (this.follows && scrollTop >= top);
      top = scrollTop;
    };
    this.element = h("div", { class: "thread", tabindex: 0, role: "region", "aria-label": "Messages", onscroll }, column);
    // What the reader opens stays where they are looking.
    column.addEventListener("click", ({ target }) => /** @type {Element} */ (target).closest("summary") && (this.follows = false));
    new ResizeObserver(() => this.follows && this.follow()).observe(column);
  }

  follow() {
    this.follows = true;
    this.element.scrollTop = this.element.scrollHeight;
  }

  title() {
    const first = this.exchanges.find(({ text }) => !text.startsWith("/")) ?? this.exchanges[0];
    return first ? first.text.slice(0, 100) || first.files[0]?.name : "New chat";
  }

  /**
   * @param {{length: number, entries: Entry[], questions: import("../questions.js").Question[]}} news
   * @param {boolean} isAnew
   */
  update({ length, entries, questions }, isAnew) {
    const firstNew = entries.find(({ text, files }) => text || files.length)?.at ?? length;
    this.exchanges.splice(isAnew ? 0 : firstNew).forEach(({ element }) => element.remove());
    for (const entry of entries) {
      const own = (this.exchanges[entry.at] ??= new Exchange(entry));
      if (own.last?.state === "running" && entry.state !== "running") this.announcer.textContent = `Exchange ${entry.at + 1}: ${entry.state}.`;
      if (!own.last) this.list.append(own.element);
      own.update(entry);
    }
    this.welcome.hidden = length > 0;
    const open = new Map([...this.questions.children].map((own) => [own.id, own]));
    for (const question of questions.filter(({ id }) => !open.delete(`q-${id}`))) {
      this.questions.append(Object.assign(ask(question), { id: `q-${question.id}` }));
      this.announcer.textContent = question.message.slice(0, 200);
      this.follow();
    }
    open.forEach((own) => own.remove());
    // A card that leaves moves the next one to where the pointer may be.
    if (open.size) holdAnswers();
  }
}
