// The wiki: browse, search, read, lint, and the atlas of its graph.

import { address, attended, call, ofServers } from "./api.js";
import { button, code, count, empty, fill, form, h, icon, messageOf, ticked } from "./dom.js";
import { showHtml } from "./markup.js";

/** @typedef {import("./dom.js").Child} Child */

/** @param {Record<string, string>} params */
const to = (params) => address("wiki", params);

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
  const row = (/** @type {any} */ hit) => Object.assign(pageRow(hit, excerpt(hit, query)), { href: to({ page: hit.path, at: `L${hit.lineStart}` }) });
  const { shown, isEmpty, first } = await paged("wiki", "search", { query }, ({ results }) => results.map(row), signal);
  if (isEmpty) return [...warningsOf(first), empty("No page matches", "Try fewer or other words.")];
  return [first.nearMatches && h("p", { class: "quiet" }, "No page has those words. These have similar ones."), shown];
}

/**
 * A link of a page, as the wiki has resolved it.
 * @typedef {object} Link
 * @property {string} target As it is written.
 * @property {"page" | "folder" | "attachment" | "unwritten" | "nothing" | "unknown"} leadsTo
 * @property {string} path
 * @property {string | null} [anchor]
 * @property {boolean} [missesAnchor]
 */

const goToPlace = () => document.querySelector(".prose #place")?.scrollIntoView();

/**
 * Makes `element` lead where `link` does, or else say why it leads nowhere.
 * @param {HTMLElement} element
 * @param {Link} link
 */
function lead(element, { target, leadsTo, path, anchor, missesAnchor }) {
  const note = (/** @type {string} */ kind, /** @type {string} */ text) => {
    element.classList.add(kind);
    element.title = text;
    element.after(h("small", { class: kind === "attachment" ? "" : "unseen" }, ` (${text})`));
  };
  if (!element.textContent) element.textContent = target;
  if (leadsTo === "page") element.setAttribute("href", to(anchor ? { page: path, at: anchor } : { page: path }));
  if (leadsTo === "folder") element.setAttribute("href", to({ folder: `${path}/` }));
  if (leadsTo === "attachment") note("attachment", `the file ${path} is in the wiki, and is not shown here`);
  if (leadsTo === "unwritten") note("unwritten", "not written yet");
  if (leadsTo === "nothing") note("broken", `broken link: there is no ${target}`);
  if (missesAnchor) note("broken", `broken link: the page has no #${anchor}`);
}

/**
 * @param {string} wanted
 * @param {string} anchor
 * @param {AbortSignal} signal
 */
async function page(wanted, anchor, signal) {
  /** @type {{path: string, title: string, tags: string[], sourceConflict: string | null, html: string, links: Link[]}} */
  const { path, title, tags, sourceConflict, html, links } = await attended("wiki-page", { address: [wanted, anchor].map(encodeURIComponent).join("#") }, signal);
  const body = showHtml(h("div", { class: "prose" }), html);
  if (!body.querySelector("h1")) body.prepend(h("h1", {}, title));

  // Links in properties, in HTML and in a site generator's tags have no element of their own in the text.
  const placed = new Set([...body.querySelectorAll("a")].map(({ dataset }) => dataset.link));
  const others = links.flatMap(({ leadsTo }, number) => (placed.has(String(number)) || leadsTo === "unknown" ? [] : [h("li", {}, h("a", { "data-link": number }))]));
  const also = others.length > 0 && h("section", { class: "prose also" }, h("h2", {}, "Also links to"), h("ul", {}, ...others));
  const article = h("article", {}, body, tags.length > 0 && h("p", { class: "tags" }, ...tags.map((tag) => h("span", { class: "tag" }, tag))), also);
  for (const element of article.querySelectorAll("a")) {
    if (element.dataset.link) lead(element, links[Number(element.dataset.link)]);
  }
  // A link to the address that is open causes no navigation.
  article.addEventListener("click", ({ target }) => target instanceof Element && target.closest("a")?.hash === location.hash && goToPlace());

  const { shown, isEmpty } = await paged("wiki", "backlinks", { path, compact: false }, ({ backlinks }) => backlinks.map((/** @type {any} */ link) => pageRow(link)), signal);
  const linked = h("section", { class: "backlinks" }, h("h2", {}, "Linked from"), isEmpty ? h("p", { class: "quiet" }, "No page links here.") : shown);
  return [crumbs(path), sourceConflict && h("p", { class: "banner mild" }, ...ticked(sourceConflict)), article, linked];
}

/**
 * @param {string} severity
 * @param {AbortSignal} signal
 */
async function lint(severity, signal) {
  const row = (/** @type {any} */ issue) => {
    const place = h("small", {}, [issue.page, issue.line].filter(Boolean).join(":"));
    const text = h("span", {}, h("strong", { class: "sentence" }, issue.type.replaceAll("_", " ")), place, h("p", {}, ...ticked(issue.fix ?? "")));
    return h("a", { href: to(issue.type === "missing_index" ? { folder: String(issue.page).replace(/[^/]*$/, "") } : { page: issue.page, at: `L${issue.line}` }) }, h("span", { class: `tag ${issue.severity}` }, issue.severity), text);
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
    return wanted ? page(wanted, params.get("at") ?? "", signal) : query ? search(query, signal) : folder(params.get("folder") ?? "", signal);
  };
  fill(content, ...(await shown().catch((error) => [empty("This cannot be shown", messageOf(error))])));
  if (document.activeElement === document.body) content.focus({ preventScroll: true });
  goToPlace();
}
