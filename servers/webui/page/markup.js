// Shows the HTML that the server has made of Markdown, and brings its code, pictures and figures to life.

import { address } from "./api.js";
import { attempt, button, copy, h, iconButton } from "./dom.js";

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
 * @param {{isFinal?: boolean}} options
 */
export function showHtml(element, html, { isFinal = true } = {}) {
  element.innerHTML = html;
  for (const link of element.querySelectorAll("a")) {
    const { page } = link.dataset;
    if (link.classList.contains("picture")) offerPicture(link);
    else if (page) link.href = address("wiki", { page: page.split("#")[0] });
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
