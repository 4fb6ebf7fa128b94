// The tester: each server's tools, resources and prompts, with a form for each and its result.

import { address, ofServers, request } from "./api.js";
import { button, code, copy, count, dialog, duration, empty, fill, form, h, icon, iconButton, messageOf, ticked } from "./dom.js";
import { fieldsOf } from "./forms.js";
import { parse, stringify } from "./json.js";

/** @typedef {{kind: string, name: string, about: string, schema: any, listed: any}} Item */

const HINTS = { readOnlyHint: "only reads", destructiveHint: "may destroy", openWorldHint: "reaches outside" };
const SHOWN_PLACES = 5;
const KINDS = { tool: "Tools", prompt: "Prompts", resource: "Resources" };

/** @param {unknown} value */
function block(value) {
  const text = typeof value === "string" ? value : stringify(value, 2);
  return h("div", { class: "code" }, h("pre", { tabindex: 0 }, text), iconButton("copy", "Copy", () => copy(text)));
}

/** @param {any} own */
function content(own) {
  const data = own.data ?? own.blob;
  if (data && /^image\/(png|jpeg|gif|webp)$/.test(own.mimeType)) return h("img", { src: `data:${own.mimeType};base64,${data}`, alt: "The result's image" });
  try {
    return block(parse(own.text));
  } catch {
    return block(own.text ?? own);
  }
}

/**
 * @param {any} described
 * @returns {Item[]}
 */
function itemsOf({ tools, prompts, resources }) {
  const ofPrompt = (/** @type {any[]} */ all) => ({
    properties: Object.fromEntries(all.map(({ name, description }) => [name, { type: "string", description }])),
    required: all.filter(({ required }) => required).map(({ name }) => name),
  });
  return [
    ...tools.map((/** @type {any} */ listed) => ({ kind: "tool", name: listed.name, schema: listed.inputSchema, listed })),
    ...prompts.map((/** @type {any} */ listed) => ({ kind: "prompt", name: listed.name, schema: ofPrompt([listed.arguments ?? []].flat()), listed })),
    ...resources.map((/** @type {any} */ listed) => ({ kind: "resource", name: listed.uri, schema: {}, listed })),
  ].map((own) => ({ ...own, about: String(own.listed.description ?? own.listed.title ?? "") }));
}

/**
 * @param {string} server
 * @param {Item} item
 * @param {AbortSignal} signal
 */
function bench(server, { kind, name, about, schema, listed }, signal) {
  const fields = fieldsOf(schema);
  const raw = h("textarea", { rows: 8, "aria-label": "The arguments as JSON", spellcheck: "false", hidden: true });
  const outcome = h("section", { class: "outcome", "aria-label": "Result", "aria-live": "polite" });
  const [runner, stopper] = [h("button", { class: "primary" }, kind === "tool" ? "Call" : "Read"), h("button", { type: "button", hidden: true }, "Cancel")];
  let ofForm = "";
  const switcher = button("Edit as JSON", () => {
    // What was typed as JSON stays until the form says something new.
    const now = raw.hidden ? stringify(fields.read(), 2) : ofForm;
    if (ofForm !== (ofForm = now)) raw.value = now;
    [raw.hidden, fields.element.hidden] = [!raw.hidden, raw.hidden];
    switcher.textContent = raw.hidden ? "Edit as JSON" : "Back to the form";
    sheet.noValidate = !raw.hidden;
  }, "bare");

  async function run() {
    const [given, cancel] = [raw.hidden ? fields.read() : parse(raw.value), new AbortController()];
    stopper.onclick = () => cancel.abort();
    [runner.disabled, stopper.hidden] = [true, false];
    fill(outcome, h("p", { class: "quiet working" }, "Waiting…"));
    try {
      const { result, ms } = await request({ server, kind, name, arguments: given }, AbortSignal.any([signal, cancel.signal]));
      const blocks = result.content ?? result.contents ?? result.messages?.map((/** @type {any} */ own) => own.content) ?? [];
      const verdict = h("span", { class: result.isError ? "tag error" : "tag good" }, result.isError ? "Failed" : "Worked");
      const whole = h("details", {}, h("summary", {}, "As it was sent"), block(result));
      fill(outcome, h("div", { class: "tags" }, h("h2", {}, "Result"), verdict, h("small", {}, duration(ms))), ...[blocks].flat().map(content), whole);
    } catch (error) {
      fill(outcome, h("p", { class: "banner" }, cancel.signal.aborted ? "Cancelled." : messageOf(error)));
    }
    [runner.disabled, stopper.hidden] = [false, true];
    if (document.activeElement === document.body) runner.focus({ preventScroll: true });
    outcome.scrollIntoView({ block: "nearest" });
  }

  const hints = Object.entries(HINTS).filter(([key]) => listed.annotations?.[key] === true).map(([, label]) => h("span", { class: "tag" }, label));
  const sheet = form("fields", run, fields.element, raw, h("div", { class: "tags" }, runner, stopper, kind !== "resource" && switcher));
  const listing = h("details", {}, h("summary", {}, "As it is listed"), block(listed));
  return [h("div", { class: "tags" }, h("h2", { class: "title" }, name), ...hints), h("p", { class: "verbatim" }, ...ticked(about)), h("div", { class: "halves" }, sheet, outcome), listing];
}

function connect() {
  const field = h("input", { id: "mcp", required: true, spellcheck: "false", placeholder: "(type: remote, url: 'http://localhost:9090/mcp')" });
  const fault = h("p", { class: "fault", role: "alert" });
  const submit = () =>
    ofServers("connect", { mcp: field.value }).then(
      ({ added }) => (box.close(), (location.hash = address("tools", { server: added[0] }))),
      (error) => (fault.textContent = messageOf(error)),
    );
  const help = h("p", { class: "quiet" }, "As in ", code("mcp="), ": a name such as ", code("time"), ", a command or an address. The model does not get it.");
  const actions = h("div", { class: "actions" }, button("Cancel", () => box.close()), h("button", { class: "primary" }, "Connect"));
  const box = dialog("Try a server", form("fields", submit, h("h2", {}, "Try a server"), h("div", { class: "field" }, h("label", { for: "mcp" }, "Server"), field, help), fault, actions));
}

/**
 * What some clients refuse in the tools, by rule, with the errors first.
 * @param {{severity: string, message: string, tool: string, path: string}[]} findings
 */
function check(findings) {
  const sorted = [...findings].sort((one, other) => one.severity.localeCompare(other.severity));
  const rules = [...new Map(sorted.map(({ message, severity }) => [message, severity]))].map(([message, severity]) => {
    const places = findings.filter((own) => own.message === message).map(({ tool, path }) => h("small", {}, `${tool} ${path}`));
    const more = places.length > SHOWN_PLACES && h("small", {}, `and ${places.length - SHOWN_PLACES} more`);
    return h("li", {}, h("span", { class: `tag ${severity}` }, severity), h("div", {}, h("p", {}, ...ticked(message)), ...places.slice(0, SHOWN_PLACES), more));
  });
  const verdict = rules.length ? h("ul", { class: "rows" }, ...rules) : h("p", { class: "quiet" }, "Nothing in these tools' schemas is known to trouble a client.");
  return h("section", { class: "check" }, h("h2", {}, "Check"), verdict);
}

/** @param {any} described */
function overview({ identity, tools, problems, findings, tokens }) {
  const { serverInfo, protocolVersion, transport, instructions } = identity;
  const facts = [serverInfo.version && `version ${serverInfo.version}`, transport, `protocol ${protocolVersion}`, `${count(tools.length, "tool")} in about ${count(tokens, "token")}`];
  return [
    h("h2", { class: "title" }, String(serverInfo.title ?? serverInfo.name)),
    h("p", { class: "quiet" }, facts.filter(Boolean).join(" · ")),
    ...problems.map((/** @type {string} */ own) => h("p", { class: "banner" }, own)),
    instructions && h("p", { class: "verbatim" }, ...ticked(instructions)),
    h("p", { class: "quiet" }, "Pick a tool to call it. Calls are real, and the agent's policy and approvals apply."),
    tools.length > 0 && check(findings),
  ];
}

/** @param {import("./api.js").Visit} visit */
export async function show({ main, params, signal, info }) {
  const { servers, guests } = await ofServers("servers", {}, signal);
  const [all, heading] = [[...servers, ...guests], h("h1", { class: "unseen" }, "Tools")];
  const connecter = info.webadvanced && h("button", { onclick: connect }, icon("add"), "Try a server");
  if (!all.length) {
    const advice = empty("No server is connected", "Start mini-a with ", code("mcp=time"), ", ", code("useutils=true"), " or the like to try their tools here.");
    advice.append(connecter || "");
    return void fill(main, heading, advice);
  }
  const server = all.find((own) => own === params.get("server")) ?? all[0];
  /** @type {HTMLSelectElement} */
  const picker = h("select", { "aria-label": "Server", onchange: () => (location.hash = address("tools", { server: picker.value })) });
  fill(picker, ...all.map((own) => h("option", { selected: own === server }, own)));
  const leave = async () => (await ofServers("connect", { server }), (location.hash = address("tools")));
  const leaver = info.webadvanced && guests.includes(server) && server !== "wiki-ops" && button("Disconnect", leave);
  const [items, sheet] = [h("ul", { class: "items" }), h("div", { class: "sheet bench", tabindex: -1 }, h("p", { class: "quiet working" }, "Connecting…"))];
  const filter = h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter the tools" });
  const side = h("aside", { class: "side", "aria-label": "Servers and their tools" }, h("div", { class: "side-content" }, picker, connecter, leaver, filter, items));
  const split = h("div", { class: "split tester" }, side, h("div", { class: "scroller" }, sheet));
  fill(main, heading, split);
  if (params.has("server")) picker.focus();

  const described = await ofServers("server", { server }, signal).catch((error) => {
    fill(sheet, h("h2", { class: "title" }, server), h("p", { class: "banner" }, messageOf(error)));
    fill(items, h("li", { class: "banner narrow" }, messageOf(error)));
  });
  if (!described) return;
  const known = itemsOf(described);

  /**
   * Without an item, the overview. A phone shows either that or the list.
   * @param {Item} [item]
   */
  function choose(item, isOpened = !!item) {
    history.replaceState(null, "", address("tools", item ? { server, kind: item.kind, name: item.name } : { server }));
    split.classList.toggle("chosen", isOpened);
    const back = h("button", { class: "bare narrow", onclick: () => choose() }, icon("back"), server);
    fill(sheet, back, ...(item ? bench(server, item, signal) : overview(described)));
    const entry = (/** @type {Item | undefined} */ own) => {
      const label = [h("span", {}, own?.name ?? "Overview"), h("small", {}, own?.about ?? count(described.findings.length, "finding"))];
      return h("li", {}, h("button", { class: "bare", "aria-current": own === item && "true", onclick: () => (choose(own, true), sheet.focus()) }, ...label));
    };
    filter.oninput = () => {
      const fitting = known.filter(({ name, about }) => `${name} ${about}`.toLowerCase().includes(filter.value.toLowerCase()));
      const groups = Object.entries(KINDS).map(([kind, title]) => ({ title, own: fitting.filter((own) => own.kind === kind) }));
      fill(items, !filter.value && entry(undefined), ...groups.flatMap(({ title, own }) => [own.length > 0 && h("li", { class: "group" }, title), ...own.map(entry)]));
    };
    filter.dispatchEvent(new Event("input"));
  }
  choose(known.find(({ kind, name }) => kind === params.get("kind") && name === params.get("name")));
}
