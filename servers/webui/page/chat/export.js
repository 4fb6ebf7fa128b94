// A conversation as Markdown, or as one web page that needs no script and no server.

import { copy, download, h } from "../dom.js";

/** @typedef {import("./thread.js").Thread} Thread */

/** @param {Thread} thread */
function markdown({ exchanges }) {
  const parts = exchanges.flatMap(({ text, files, last }) => [
    "## You",
    text,
    ...files.map(({ name }) => `Attached: \`${name.replaceAll("`", "'")}\``),
    "## Agent",
    last?.answer,
    last?.remark ?? (last?.state === "stopped" && "Stopped."),
  ]);
  return `${parts.filter(Boolean).join("\n\n")}\n`;
}

/** @param {Thread} thread */
const nameOf = (thread) => thread.title().replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 50).replace(/^-|-$/g, "").toLowerCase() || "conversation";

/** @param {Thread} thread */
export const copyAll = (thread) => copy(markdown(thread));

/** @param {Thread} thread */
export const saveMarkdown = (thread) => download(`${nameOf(thread)}.md`, new Blob([markdown(thread)], { type: "text/markdown" }));

/** @param {Thread} thread */
export async function saveHtml(thread) {
  const body = /** @type {HTMLElement} */ (thread.list.cloneNode(true));
  const canvases = [...thread.list.querySelectorAll("canvas")];
  body.querySelectorAll(".chart").forEach((own, at) => own.replaceWith(h("img", { src: canvases[at].toDataURL(), alt: "A chart" })));
  // Without KaTeX's fonts, its MathML is what a browser can show.
  body.querySelectorAll("button, iframe, .katex-html").forEach((own) => own.remove());
  body.querySelectorAll("[data-kind=map] details").forEach((own) => own.setAttribute("open", ""));
  body.querySelectorAll("[style]").forEach((own) => own.removeAttribute("style"));
  const sheets = await Promise.all(["base", "prose", "chat"].map(async (name) => (await fetch(`styles/${name}.css`)).text()));
  const head = [
    h("meta", { charset: "utf-8" }),
    h("meta", { name: "viewport", content: "width=device-width, initial-scale=1" }),
    h("meta", { "http-equiv": "Content-Security-Policy", content: "default-src 'none'; style-src 'unsafe-inline'; img-src data:" }),
    h("title", {}, thread.title()),
  ];
  const page = `<!doctype html><html lang="en" data-theme="${document.documentElement.dataset.theme}">${head.map((own) => own.outerHTML).join("")}
<style>${sheets.join("")}</style><body><div class="thread"><div class="column">${body.innerHTML}</div></div>`;
  download(`${nameOf(thread)}.html`, new Blob([page], { type: "text/html" }));
}
