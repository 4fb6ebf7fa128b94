// Shows the HTML that the server has made of Markdown, and brings its code, pictures and figures to life.

import { address, post } from "./api.js";
import { attempt, button, copy, h, iconButton } from "./dom.js";

/**
 * Where a link without a scheme leads.
 * @callback Lead
 * @param {string} target
 * @param {boolean} isName It was written as `[[name]]`.
 * @returns {string}
 */

/** @type {Lead} */
const toTheWiki = (target, isName) => address("wiki", isName ? { q: target } : { page: target.split("#")[0] });

/** @param {HTMLAnchorElement} link */
function offerPicture(link) {
  const label = link.textContent || "Image";
  const load = async () => offer.replaceWith((await import("./figures.js")).outside({ picture: link.href }, label));
  const offer = h("span", { class: "picture" }, h("span", {}, label));
  offer.append(link.href ? button(`Load from ${link.host}`, load) : h("small", {}, "Only pictures with a web address are shown."));
  link.replaceWith(offer);
}

/**
 * @param {HTMLElement} element
 * @param {string} html From the server, which lets no markup of the text's own through.
 * @param {{isFinal?: boolean, lead?: Lead}} options
 */
export function showHtml(element, html, { isFinal = true, lead = toTheWiki } = {}) {
  element.innerHTML = html;
  for (const link of element.querySelectorAll("a")) {
    const { page, name } = link.dataset;
    // `![[a page]]` leads to that page.
    if (link.classList.contains("picture") && (!name || /\.(?!md$)\w{2,4}$/i.test(name))) offerPicture(link);
    else if (page || name) link.href = lead(page ?? name ?? "", !page);
  }
  if (!isFinal) return element;
  for (const block of element.querySelectorAll("pre")) {
    const holder = h("div", { class: "code" });
    block.replaceWith(holder);
    holder.append(block, iconButton("copy", "Copy the code", () => copy(block.textContent ?? "")));
  }
  if (element.querySelector("figure, .math")) attempt(async () => (await import("./figures.js")).draw(element));
  return element;
}

/**
 * A page of the wiki.
 * @param {string} markdown
 * @param {Lead} [lead]
 */
export async function rendered(markdown, lead) {
  return showHtml(h("div", { class: "prose" }), (await post("md2html", { markdown, wiki: true })).html, { lead });
}
