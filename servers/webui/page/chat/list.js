// The list of conversations: beside the chat, or on a narrow screen in a drawer.

import { address, post } from "../api.js";
import { code, confirmed, count, dialog, fill, h, icon, iconButton, when } from "../dom.js";

/** @typedef {{uuid: string, title: string, changed: number, busy: boolean}} Listed */

const SEARCHED_FROM = 8;
/** @type {Listed[]} */
let latest = [];

/**
 * @param {string} current
 * @param {import("../api.js").Info} info
 * @param {AbortSignal} signal
 */
export function conversations(current, { historykeep, historyretention }, signal) {
  const items = h("ul", { class: "items" });
  const search = h("input", { type: "search", placeholder: "Find a conversation", "aria-label": "Find a conversation", oninput: refresh });

  /** @param {Listed} own */
  async function remove({ uuid, title }) {
    if (!(await confirmed("Delete this conversation for good?", title, "Delete"))) return;
    await post("clear", { uuid, force: true });
    latest = latest.filter((own) => own.uuid !== uuid);
    if (uuid === current) location.hash = address("chat", { new: "" });
    else await refresh();
  }

  /** @param {Listed} own */
  function item(own) {
    const label = [h("span", {}, own.title), h("small", {}, own.busy ? "Working…" : when(own.changed))];
    const link = h("a", { href: address("chat", { id: own.uuid }), "aria-current": own.uuid === current && "true" }, ...label);
    return h("li", {}, link, iconButton("trash", `Delete “${own.title}”`, () => remove(own)));
  }

  function draw(isCut = false) {
    search.hidden = latest.length < SEARCHED_FROM && !search.value;
    const remark = isCut ? "Search to find older ones." : !latest.length && (search.value ? "None matches." : "Your conversations will be listed here.");
    fill(items, ...latest.map(item), remark && h("li", { class: "quiet remark" }, remark));
  }

  async function refresh() {
    const query = search.value;
    const found = await post("api/conversations", { query }, signal);
    if (query !== search.value) return;
    latest = found.conversations;
    draw(found.truncated);
  }

  const lifetime = historyretention < 120 ? count(historyretention, "second") : count(Math.round(historyretention / 60), "minute");
  const content = h(
    "div",
    { class: "side-content" },
    h("a", { class: "button", href: address("chat", { new: "" }) }, icon("add"), "New chat"),
    search,
    items,
    !historykeep && h("p", { class: "quiet remark" }, `These are gone ${lifetime} after you leave. `, code("usehistory=true"), " keeps them."),
  );
  const element = h("aside", { class: "side wide", "aria-label": "Conversations" }, content);
  function open() {
    const drawer = dialog("Conversations", h("div", { class: "bar" }, h("h2", {}, "Conversations"), iconButton("close", "Close", () => drawer.close())), content);
    drawer.className = "drawer";
    drawer.addEventListener("click", ({ target }) => (target === drawer || /** @type {Element} */ (target).closest("a")) && drawer.close());
    drawer.onclose = () => element.append(content);
    signal.addEventListener("abort", () => drawer.close());
  }
  draw();
  return { element, refresh, open };
}
