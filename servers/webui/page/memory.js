// The memory: its three tiers with their sizes, and search, edit, forget and export.

import { address, attended, call, ofServers } from "./api.js";
import { button, code, confirmed, count, dialog, download, empty, fill, form, h, icon, iconButton, messageOf, size, toast, when } from "./dom.js";

/** @typedef {{id: string, key?: string, title?: string, value: string, truncated?: boolean, at: string, tier: string, scope: string, kind?: string, section?: string, tags?: string[]}} Memory */

/** @type {Record<string, {title: string, about: string, tiers: string[]}>} */
const GROUPS = {
  notes: { title: "Notes", about: "Every conversation starts with these.", tiers: ["user", "memory"] },
  documents: { title: "Documents", about: "Longer texts, found by a search.", tiers: ["document"] },
  facts: { title: "Memories", about: "Single facts, recalled when they bear on a goal.", tiers: ["durable", "working"] },
};
/** @type {Record<string, string>} */
const TIERS = { user: "USER.md", memory: "MEMORY.md", document: "Document", durable: "Durable", working: "Working" };

/**
 * @param {string} tool
 * @param {object} given
 */
const memory = (tool, given) => call("memory", `memory_${tool}`, given);

/** @param {string} id */
async function wholeText(id) {
  let text = "";
  for (let next = { id }; next; ) {
    const part = await memory("get", next);
    [text, next] = [text + part.value, part.next];
  }
  return text;
}

/**
 * @param {string} tier
 * @param {string} text
 * @param {{id?: string, title?: string, oldText?: string}} place
 */
function write(tier, text, { id, title, oldText }) {
  if (tier === "document") return memory("document", { op: "write", title, text });
  if (tier === "user" || tier === "memory") return memory("runtime", { op: id ? "replace" : "add", target: tier, text, oldText });
  return memory("write", { id, value: text });
}

/**
 * @param {Memory | undefined} old
 * @param {() => unknown} onSaved
 */
async function edit(old, onSaved) {
  const oldText = old && (await wholeText(old.id));
  const text = h("textarea", { id: "memory-text", rows: 8, required: true }, oldText);
  const title = h("input", { id: "memory-title" });
  const titled = h("div", { class: "field", hidden: true }, h("label", { for: title.id }, "Title"), title);
  const onchange = () => (titled.hidden = !(title.required = tier.value === "document"));
  const tier = h("select", { id: "memory-tier", onchange }, ...["durable", "user", "memory", "document"].map((value) => h("option", { value }, TIERS[value])));
  const fault = h("p", { class: "fault", role: "alert" });
  const save = async () => {
    try {
      if (old && (await wholeText(old.id)) !== oldText) throw new Error("It has changed meanwhile. Copy your text, and open it again.");
      if (!old && tier.value === "document" && (await memory("document", { op: "read", title: title.value }).catch(() => false))) throw new Error("A document has that title.");
      await write(old?.tier ?? tier.value, text.value, { id: old?.id, title: old?.title ?? title.value, oldText });
    } catch (error) {
      return void (fault.textContent = messageOf(error));
    }
    box.close();
    toast("Saved");
    await onSaved();
  };
  const fields = [!old && h("div", { class: "field" }, h("label", { for: tier.id }, "Keep it as"), tier), titled, h("div", { class: "field" }, h("label", { for: text.id }, "Text"), text)];
  const heading = old ? `Edit ${old.title ?? "this memory"}` : "Add a memory";
  const actions = h("div", { class: "actions" }, button("Cancel", () => box.close()), h("button", { class: "primary" }, "Save"));
  const box = dialog(heading, form("fields", save, h("h2", {}, heading), ...fields, fault, actions));
}

/**
 * @param {Memory} own
 * @param {() => unknown} onChanged
 */
function row(own, onChanged) {
  const forget = async () => {
    if (!(await confirmed("Forget this for good?", own.title ?? own.value.slice(0, 300), "Forget"))) return;
    await memory("forget", { id: own.id });
    toast("Forgotten");
    await onChanged();
  };
  const labels = [TIERS[own.tier], own.scope === "session" && "this session", own.kind, own.section, ...(own.tags ?? [])];
  const facts = h("p", { class: "tags" }, ...labels.map((label) => !!label && h("span", { class: "tag" }, label)), own.key && code(own.key), h("small", {}, when(own.at)));
  const text = h("div", {}, own.title && h("strong", {}, own.title), h("p", { class: "value" }, own.value + (own.truncated ? "…" : "")), facts);
  return h("li", { class: "memory" }, text, iconButton("edit", "Edit", () => edit(own, onChanged)), iconButton("trash", "Forget", forget));
}

/**
 * @param {any} status
 * @param {string} name
 * @param {URLSearchParams} params
 */
function card(status, name, params) {
  const { title, about, tiers } = GROUPS[name];
  const gauge = (/** @type {any} */ { file, bytes, limitBytes }) =>
    h("span", { class: "gauge" }, h("span", {}, file), h("span", {}, `${size(bytes)} of ${size(limitBytes)}`), h("meter", { value: bytes, max: limitBytes, "aria-label": file }));
  const share = (/** @type {string} */ tier) => h("span", { class: "gauge" }, h("span", {}, TIERS[tier]), h("span", {}, String(status.tiers[tier] ?? 0)));
  const isChosen = params.get("tier") === name;
  return h(
    "a",
    { class: "card", href: address("memory", { q: params.get("q") ?? "", tier: isChosen ? "" : name }), "aria-current": isChosen && "true" },
    h("span", { class: "between" }, h("h2", {}, title), h("strong", {}, tiers.reduce((sum, tier) => sum + (status.tiers[tier] ?? 0), 0).toLocaleString("en"))),
    h("small", {}, about),
    ...(name === "notes" ? status.files.map(gauge) : name === "facts" ? tiers.map(share) : []),
  );
}

/** @param {import("./api.js").Visit} visit */
export async function show({ main, params, signal }) {
  const heading = h("h1", { class: "unseen" }, "Memory");
  if (!(await ofServers("servers", {}, signal)).servers.includes("memory")) {
    return void fill(main, heading, empty("The memory is off", "Start mini-a with ", code("usememory=true"), " to have it remember, and to see here what it has."));
  }
  const [query, chosen] = [params.get("q") ?? "", params.get("tier") ?? ""];
  const [cards, list, more] = [h("div", { class: "cards" }), h("ul", { class: "rows", tabindex: -1 }), h("div")];

  /** @param {object[]} searches */
  async function add(searches, isAnew = false) {
    const found = await Promise.all(searches.map((own) => memory("search", own)));
    const next = found.map((own) => own.next).filter(Boolean);
    if (isAnew) fill(list);
    list.append(...found.flatMap(({ results }) => results).map((own) => row(own, refresh)));
    const none = query ? empty("Nothing matches", "Try other words.") : empty("Nothing is kept here yet", "The agent adds what it learns, and so can you.");
    fill(more, next.length > 0 && button("Show more", () => (fill(more), add(next))), !list.children.length && none);
  }

  async function refresh() {
    const tiers = Object.hasOwn(GROUPS, chosen) ? GROUPS[chosen].tiers : [undefined];
    const searches = tiers.map((tier) => ({ query, tier, limit: 25 }));
    const [status] = await Promise.all([memory("maintain", { op: "status" }), add(searches, true)]);
    fill(cards, ...Object.keys(GROUPS).map((name) => card(status, name, params)));
    if (list.isConnected && document.activeElement === document.body) list.focus({ preventScroll: true });
    heading.textContent = `Memory, with ${count(status.entries, "entry", "entries")}`;
  }

  const field = h("input", { type: "search", placeholder: "Search the memory", "aria-label": "Search the memory", value: query });
  const finder = form("finder", () => (location.hash = address("memory", { q: field.value, tier: chosen })), field, h("button", {}, "Search"));
  const save = async () => download(`memory-${new Date().toISOString().slice(0, 10)}.zip`, await attended("memory-pack"));
  const actions = [h("button", { onclick: () => edit(undefined, refresh) }, icon("add"), "Add"), h("button", { onclick: save }, icon("download"), "Export")];
  await refresh();
  signal.throwIfAborted();
  fill(main, heading, h("div", { class: "toolbar" }, finder, h("div", { class: "actions" }, ...actions)), h("div", { class: "scroller" }, h("div", { class: "sheet" }, cards, list, more)));
  if (params.has("q") && matchMedia("(hover: hover)").matches) field.focus();
}
