// Diagrams, charts, maps, SVG and maths. Each library is loaded when its first figure comes.

import { fill, h, iconButton, messageOf } from "./dom.js";
import { view } from "./viewer.js";

const DIAGRAM_PATIENCE_MS = 20_000;
const COLOURS = ["#14a394", "#e8913a", "#6c7ee1", "#d9578f", "#7fb04a", "#a06cd5", "#d4b12f", "#4aa3d9"];

/** @type {Map<string, Promise<unknown>>} */
const loaded = new Map();
/** @type {Promise<HTMLIFrameElement> | undefined} */
let diagramFrame;

const isDark = () => document.documentElement.dataset.theme === "dark";

/**
 * The global that the script at `path` makes.
 * @param {string} path
 * @param {string} [name]
 * @returns {Promise<any>}
 */
async function library(path, name = "") {
  const load = (/** @type {() => void} */ onload, /** @type {(error: Error) => void} */ fail) => {
    const onerror = () => (loaded.delete(path), fail(new Error("Its library cannot be loaded.")));
    const href = `vendor/${path}`;
    document.head.append(path.endsWith(".css") ? h("link", { rel: "stylesheet", href, onload, onerror }) : h("script", { src: href, onload, onerror }));
  };
  if (!loaded.has(path)) loaded.set(path, new Promise((done, fail) => load(() => done(path), fail)));
  await loaded.get(path);
  return Reflect.get(globalThis, name);
}

/**
 * As an image, in which no script runs and nothing is loaded.
 * @param {string} svg
 * @param {string} alt
 */
async function picture(svg, alt) {
  const named = /<svg[^>]*\sxmlns=/.test(svg) ? svg : svg.replace("<svg", '<svg xmlns="http://www.w3.org/2000/svg"');
  const image = h("img", { src: `data:image/svg+xml,${encodeURIComponent(named.trim())}`, alt });
  await image.decode().catch(() => Promise.reject(new Error("It is not valid SVG.")));
  return h("div", { class: "drawing" }, image, iconButton("expand", "Open full screen", () => view(image)));
}

/** @param {string} source */
async function diagram(source) {
  diagramFrame ??= new Promise((resolve) => {
    /** @type {HTMLIFrameElement} */
    const frame = h("iframe", { src: "frames/diagram.html", class: "workshop", title: "Draws diagrams", inert: true, onload: () => resolve(frame) });
    document.body.append(frame);
  });
  const [frame, { port1, port2 }] = [await diagramFrame, new MessageChannel()];
  frame.contentWindow?.postMessage({ source, isDark: isDark() }, "*", [port2]);
  const { svg, error } = await new Promise((resolve) => {
    port1.onmessage = ({ data }) => resolve(data);
    setTimeout(resolve, DIAGRAM_PATIENCE_MS, { error: "It takes too long." });
  });
  if (error) throw new Error(error);
  return picture(svg, "A diagram. Its source follows.");
}

/**
 * With a value that is no ISO date, it becomes an axis of categories, so that no point is left out.
 * @param {any} scale
 * @param {string} axis
 * @param {any} data
 */
async function prepareTimeAxis(scale, axis, { labels = [], datasets }) {
  const Chart = await library("chartjs-adapter-date-fns/dist/chartjs-adapter-date-fns.bundle.min.js", "Chart");
  const placed = datasets.flatMap((/** @type {any} */ set) => set.data).flatMap((/** @type {any} */ point) => point?.[axis] ?? []);
  const dates = new Chart._adapters._date({});
  if ((placed.length ? placed : labels).some((/** @type {unknown} */ own) => dates.parse(own) === null)) scale.type = "category";
  // Models write formats in Moment's letters, which this library refuses.
  scale.time = { unit: scale.time?.unit };
}

/**
 * @param {any} config
 * @param {HTMLElement} place
 */
async function chart(config, place) {
  const Chart = await library("chart.js/dist/chart.umd.min.js", "Chart");
  config.type ??= config.data?.datasets?.[0]?.type;
  if (!Array.isArray(config.data?.datasets) || !Chart.registry.controllers.get(config.type)) throw new Error("It needs a known type, and datasets.");
  for (const [name, scale] of Object.entries(config.options?.scales ?? {})) {
    if (scale?.type?.startsWith?.("time")) await prepareTimeAxis(scale, scale.axis ?? name[0], config.data);
  }
  const isRound = ["pie", "doughnut", "polarArea"].includes(config.type);
  config.data.datasets.forEach((/** @type {any} */ set, /** @type {number} */ at) => {
    const colour = COLOURS[at % COLOURS.length];
    set.backgroundColor ??= isRound ? COLOURS : colour + (config.type === "radar" || set.fill ? "55" : "");
    set.borderColor ??= isRound ? "transparent" : colour;
  });
  Object.assign(Chart.defaults, isDark() ? { color: "#b4b9bd", borderColor: "#ffffff1f" } : { color: "#54595e", borderColor: "#0000001a" });
  const canvas = h("canvas", { role: "img", "aria-label": "A chart. Its data follows." });
  const holder = place.appendChild(h("div", { class: "chart" }, canvas));
  const options = { ...config.options, animation: false, responsive: true, maintainAspectRatio: false };
  new Chart(canvas, { type: config.type, data: config.data, options });
  return holder;
}

/**
 * A frame that may load images from other sites.
 * @param {{picture?: string, map?: object}} wanted
 * @param {string} title
 */
export function outside(wanted, title) {
  const onload = () => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = ({ data }) => (frame.style.height = `${Number(data.height)}px`);
    frame.contentWindow?.postMessage(wanted, location.origin, [port2]);
  };
  const frame = h("iframe", { src: "frames/outside.html", class: "outside", title, onload });
  return frame;
}

/**
 * @param {HTMLElement} element
 * @param {string} source
 * @param {boolean} displayMode
 */
async function formula(element, source, displayMode) {
  const [katex] = await Promise.all([library("katex/dist/katex.min.js", "katex"), library("katex/dist/katex.min.css")]);
  const html = katex.renderToString(source, { displayMode, throwOnError: false, strict: "ignore", errorColor: "currentColor", maxSize: 20 });
  // The policy forbids `style` in markup, and allows it from a script.
  element.innerHTML = html.replaceAll(' style="', ' data-style="');
  for (const part of element.querySelectorAll("[data-style]")) {
    /** @type {HTMLElement} */ (part).style.cssText = part.getAttribute("data-style") ?? "";
  }
  if (displayMode) element.tabIndex = 0;
  return element;
}

/** @param {HTMLElement} figure */
async function drawFigure(figure) {
  const block = figure.querySelector(".code");
  const source = block?.querySelector("pre")?.textContent ?? "";
  const data = () => JSON.parse(figure.dataset.json ?? source);
  /** @type {Record<string, () => Promise<HTMLElement> | HTMLElement>} */
  const kinds = {
    diagram: () => diagram(source),
    svg: () => picture(source, "A drawing. Its source follows."),
    chart: () => chart(data(), figure),
    map: () => outside({ map: data() }, "A map"),
    math: () => formula(h("span", { class: "math math-display" }), source, true),
  };
  try {
    const drawn = await kinds[figure.dataset.kind ?? ""]();
    forgetCharts(figure, drawn);
    fill(figure, drawn, h("details", {}, h("summary", {}, "Source"), block));
  } catch (error) {
    forgetCharts(figure);
    fill(figure, block, h("figcaption", {}, `This cannot be drawn. ${messageOf(error).split("\n")[0]}`));
  }
}

/**
 * @param {HTMLElement} figure
 * @param {HTMLElement} [kept]
 */
function forgetCharts(figure, kept) {
  for (const canvas of figure.querySelectorAll("canvas")) {
    if (!kept?.contains(canvas)) Reflect.get(globalThis, "Chart").getChart(canvas)?.destroy();
  }
}

/**
 * @param {ParentNode} root
 * @param {string} selector
 */
const all = (root, selector) => /** @type {HTMLElement[]} */ ([...root.querySelectorAll(selector)]);

/** @param {HTMLElement} root */
export function draw(root) {
  const formulas = all(root, ".math").map((own) => formula(own, own.textContent ?? "", own.classList.contains("math-display")));
  return Promise.all([...formulas, ...all(root, "figure").map(drawFigure)]);
}

addEventListener("theme", () => all(document, "figure:is([data-kind=diagram], [data-kind=chart])").forEach(drawFigure));
