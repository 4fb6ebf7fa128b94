// The wiki: browse, search, read, lint, and the atlas of its graph.

import { address, attended, call, ofServers } from "./api.js";
import { button, code, count, empty, fill, form, h, icon, messageOf, ticked } from "./dom.js";
import { rendered } from "./markup.js";

/** @typedef {import("./dom.js").Child} Child */

const PAGE_CHARS = 32_000;
const MAX_ASKED_FOR_ALIASES = 40;

/** @param {Record<string, string>} params */
const to = (params) => address("wiki", params);

/** @param {string} text */
const slug = (text) => text.normalize("NFC").toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "");

/** @param {any} result */
const warningsOf = ({ warnings = [] }) => warnings.map((/** @type {string} */ own) => h("p", { class: "banner mild" }, own));

/**
 * A list of what `read` makes of a result, with a button for what the result has left out.
 * @param {string} server
 * @param {string} tool
 * @param {object} given
 * @param {(result: any) => Child[]} read
 * @param {AbortSignal} signal
 */
async function paged(server, tool, given, read, signal) {
  const [list, more] = [h("ul", { class: "rows" }), h("div")];
  const add = async (/** @type {object} */ own) => {
    const result = await call(server, tool, own, signal);
    list.append(...read(result).map((row) => h("li", {}, row)));
    fill(more, result.next && button("Show more", () => (fill(more), add(result.next))));
    return result;
  };
  const first = await add(given);
  return { first, isEmpty: !list.children.length, shown: h("div", {}, ...warningsOf(first), list, more) };
}

/**
 * @param {{path: string, title?: string}} page
 * @param {...Child} below
 */
const pageRow = ({ path, title }, ...below) =>
  h("a", { href: to({ page: path }) }, icon("file"), h("span", {}, h("strong", {}, title || path), h("small", {}, path), ...below));

/**
 * @param {string} path
 * @param {number} pages
 */
const folderRow = (path, pages) =>
  h("a", { href: to({ folder: path }) }, icon("folder"), h("span", {}, h("strong", {}, path.split("/").at(-2)), h("small", {}, count(pages, "page"))));

/** @param {string} path */
function crumbs(path) {
  const names = path.split("/").slice(0, -1);
  const link = (/** @type {string} */ name, /** @type {number} */ at) => h("a", { href: to({ folder: `${names.slice(0, at + 1).join("/")}/` }) }, name);
  return h("nav", { class: "crumbs", "aria-label": "Folders" }, h("a", { href: to({}) }, "Wiki"), ...names.map(link));
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 */
async function folder(path, signal) {
  const rows = (/** @type {any} */ { child_sections = [], direct_pages = [] }) => [
    ...child_sections.map((/** @type {any} */ own) => folderRow(own.path, own.page_count)),
    ...direct_pages.map((/** @type {any} */ own) => pageRow(own, own.description && h("p", {}, own.description))),
  ];
  const context = path ? undefined : await call("wiki", "context", {}, signal);
  const isMounted = context?.mounts.length > 0;
  const { shown, isEmpty } = await paged("wiki", "browse", { path, compact: false }, rows, signal);
  if (path) return [crumbs(path), shown];
  const mounts = context.mounts.filter((/** @type {any} */ { name }) => !shown.querySelector(`a[href="${to({ folder: `@${name}/` })}"]`));
  shown.querySelector("ul")?.prepend(...mounts.map((/** @type {any} */ own) => h("li", {}, folderRow(`@${own.name}/`, own.pages))));
  return isEmpty && !isMounted ? [empty("This wiki has no pages", "It is the Markdown in ", code("wikiroot"), ".")] : [h("p", { class: "quiet" }, count(context.pages, "page")), shown];
}

/**
 * The passage without its marks and its heading, and with the query's words marked.
 * @param {{summary?: string, heading?: string}} hit
 * @param {string} query
 */
function excerpt({ summary = "", heading = "" }, query) {
  const words = query.match(/[\p{L}\p{N}]{3,}/gu) ?? [];
  const unlinked = summary.replace(/!?\[([^\]]*)\]\([^)]*\)|\[\[(?:[^\]|]*\|)?([^\]]*)\]\]/g, "$1$2");
  const plain = unlinked.replace(`# ${heading} `, "# ").replace(/(^|\s)#{1,6}\s|\*\*|`+/g, "$1");
  const parts = words.length ? plain.split(new RegExp(`((?:${words.join("|")})\\p{Ll}*)`, "iu")) : [plain];
  return h("p", {}, ...parts.map((part, at) => (at % 2 ? h("mark", {}, part) : part)));
}

/**
 * @param {string} query
 * @param {AbortSignal} signal
 */
async function search(query, signal) {
  const row = (/** @type {any} */ hit) => Object.assign(pageRow(hit, excerpt(hit, query)), { href: to({ page: hit.path, at: hit.heading ?? "" }) });
  const { shown, isEmpty, first } = await paged("wiki", "search", { query }, ({ results }) => results.map(row), signal);
  if (isEmpty) return [...warningsOf(first), empty("No page matches", "Try fewer or other words.")];
  return [first.nearMatches && h("p", { class: "quiet" }, "No page has those words. These have similar ones."), shown];
}

/** @param {string} path */
const stem = (path) => path.normalize("NFC").toLowerCase().replace(/(\/(index|readme))?\.(md|markdown|mdx)$|\/$/, "");

/**
 * The wiki has worked out which pages a page links to. This finds the one that a link means, by the closest likeness.
 * @param {string} from
 * @param {string[]} resolved
 * @param {Map<string, string>} aliases
 * @returns {import("./markup.js").Lead}
 */
function leadFrom(from, resolved, aliases) {
  const loose = (/** @type {string} */ path) => stem(path).split("/").filter(Boolean).map(slug).join("/");
  return (target, isName) => {
    const [place, at = ""] = target.split("#").map((part) => new URLSearchParams(`=${part.replace(/[+&]/g, encodeURIComponent)}`).get("") ?? part);
    const steps = (/^[/@]/.test(place) ? place : from.replace(/[^/]*$/, "") + place).split("/");
    const beside = steps.reduce((/** @type {string[]} */ all, step) => (step === ".." ? all.slice(0, -1) : step && step !== "." ? [...all, step] : all), []).join("/");
    const by = (/** @type {(path: string) => string} */ key) =>
      resolved.find((own) => key(own) === key(beside)) ?? resolved.find((own) => `/${key(own)}`.endsWith(`/${key(place)}`) || `/${key(place)}`.endsWith(`/${key(own)}`));
    const found = place ? (resolved.find((own) => own === beside) ?? by(stem) ?? aliases.get(stem(place)) ?? by(loose)) : from;
    if (found) return to({ page: found, at });
    return to(isName ? { q: place } : place.endsWith("/") ? { folder: `${beside}/` } : { page: beside, at });
  };
}

/**
 * The aliases of the linked pages, if `text` has a `[[name]]` that is no file's.
 * @param {string} text
 * @param {string[]} resolved
 * @param {AbortSignal} signal
 */
async function aliasesOf(text, resolved, signal) {
  const isFile = (/** @type {string} */ name) => resolved.some((own) => `/${stem(own)}`.endsWith(`/${stem(name.trim())}`));
  const wanted = [...text.matchAll(/\[\[([^\]|#\n]+)/g)].every(([, name]) => isFile(name)) ? [] : resolved.slice(0, MAX_ASKED_FOR_ALIASES);
  const pages = await Promise.all(wanted.map((path) => call("wiki", "open", { path }, signal).catch(() => ({}))));
  const named = (/** @type {any} */ { path, frontmatter }) => [frontmatter?.aliases ?? frontmatter?.alias ?? []].flat().map((alias) => [stem(String(alias)), path]);
  return new Map(/** @type {[string, string][]} */ (pages.flatMap(named)));
}

/**
 * @param {string} wanted
 * @param {AbortSignal} signal
 */
async function page(wanted, signal) {
  const { path, title, frontmatter, links } = await call("wiki", "open", { path: wanted }, signal);
  const backlinks = paged("wiki", "backlinks", { path, compact: false }, (own) => own.backlinks.map((/** @type {any} */ link) => pageRow(link)), signal);
  const whole = async () => {
    let text = "";
    for (let next = { path, maxChars: PAGE_CHARS }; next; ) {
      const part = await call("wiki", "read", next, signal);
      [text, next] = [text + part.body, part.next];
    }
    return rendered(text, leadFrom(path, links, await aliasesOf(text, links, signal)));
  };
  const [body, { shown, isEmpty }] = await Promise.all([whole(), backlinks]);
  if (!body.querySelector("h1")) body.prepend(h("h1", {}, title));
  const tags = [frontmatter?.tags ?? []].flat().map((tag) => h("span", { class: "tag" }, String(tag)));
  const linked = h("section", { class: "backlinks" }, h("h2", {}, "Linked from"), isEmpty ? h("p", { class: "quiet" }, "No page links here.") : shown);
  return [crumbs(path), h("article", {}, body, tags.length > 0 && h("p", { class: "tags" }, ...tags)), linked];
}

/**
 * @param {string} severity
 * @param {AbortSignal} signal
 */
async function lint(severity, signal) {
  const row = (/** @type {any} */ issue) => {
    const place = h("small", {}, [issue.page, issue.line].filter(Boolean).join(":"));
    const text = h("span", {}, h("strong", { class: "sentence" }, issue.type.replaceAll("_", " ")), place, h("p", {}, ...ticked(issue.fix ?? "")));
    return h("a", { href: to(issue.type === "missing_index" ? { folder: String(issue.page).replace(/[^/]*$/, "") } : { page: issue.page }) }, h("span", { class: `tag ${issue.severity}` }, issue.severity), text);
  };
  const { shown, isEmpty, first } = await paged("wiki-ops", "lint", { severity }, ({ issues }) => issues.map(row), signal);
  const filters = [["", "All"], ["error", "Errors"], ["warning", "Warnings"], ["info", "Hints"]].map(([own, label]) =>
    h("a", { href: to({ view: "lint", severity: own }), "aria-current": own === severity && "true" }, label),
  );
  const { errors, warnings, info, pages } = first.summary;
  const totals = `${count(errors, "error")}, ${count(warnings, "warning")} and ${count(info, "hint")} in ${count(pages, "page")}`;
  return [h("div", { class: "between" }, h("p", { class: "quiet" }, totals), h("div", { class: "pills" }, ...filters)), isEmpty ? empty("Nothing to mend", "The check found no such fault.") : shown];
}

/** @param {AbortSignal} signal */
async function atlas(signal) {
  const { url } = await attended("atlas", {}, signal);
  // It takes its colours when it loads.
  addEventListener("theme", () => dispatchEvent(new Event("hashchange")), { signal });
  return [h("iframe", { class: "atlas", title: "The atlas of the wiki", sandbox: "allow-scripts", src: `${url}#${document.documentElement.dataset.theme}` })];
}

/** @param {import("./api.js").Visit} visit */
export async function show({ main, params, signal }) {
  const heading = h("h1", { class: "unseen" }, "Wiki");
  if (!(await ofServers("servers", {}, signal)).servers.includes("wiki")) {
    return void fill(main, heading, empty("No wiki is open", "Start mini-a with ", code("usewiki=true wikiroot=FOLDER"), " to search and read its Markdown here."));
  }
  const [view, query, wanted] = ["view", "q", "page"].map((key) => params.get(key) ?? "");
  const field = h("input", { type: "search", placeholder: "Search the wiki", "aria-label": "Search the wiki", value: query, required: true });
  const finder = form("finder", () => (location.hash = to({ q: field.value })), field, h("button", {}, "Search"));
  const tabs = [["", "Pages"], ["lint", "Lint"], ["atlas", "Atlas"]].map(([own, label]) => h("a", { href: to(own ? { view: own } : {}), "aria-current": own === view && "true" }, label));
  const content = h("div", { class: view === "atlas" ? "whole" : "sheet", tabindex: -1 }, h("p", { class: "quiet working" }, "Loading…"));
  fill(main, heading, h("div", { class: "toolbar" }, finder, h("nav", { class: "pills", "aria-label": "Views" }, ...tabs)), h("div", { class: "scroller" }, content));
  const shown = () => {
    if (view) return view === "atlas" ? atlas(signal) : lint(params.get("severity") ?? "", signal);
    return wanted ? page(wanted, signal) : query ? search(query, signal) : folder(params.get("folder") ?? "", signal);
  };
  fill(content, ...(await shown().catch((error) => [empty("This cannot be shown", messageOf(error))])));
  if (document.activeElement === document.body) content.focus({ preventScroll: true });
  const at = slug(params.get("at") ?? "");
  [...content.querySelectorAll(".prose :is(h2, h3, h4, h5, h6)")].find((own) => at && slug(own.textContent ?? "") === at)?.scrollIntoView();
}
