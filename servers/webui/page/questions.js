// An approval, or another question that a tool waits on.

import { post } from "./api.js";
import { button, form, h } from "./dom.js";
import { fieldsOf } from "./forms.js";

/** @typedef {{id: string, message: string, schema: any, url: string | null}} Question */

/** Longer than the gap in a double click, and than the pause before a held key repeats. */
const HOLD_MS = 700;

/** @type {number | undefined} */
let release;

/** @param {boolean} isDisabled */
function disableAnswers(isDisabled) {
  for (const card of document.querySelectorAll(".question:not(.answered)")) disableCard(card, isDisabled);
}

/**
 * @param {Element} card
 * @param {boolean} isDisabled
 */
function disableCard(card, isDisabled) {
  for (const choice of card.querySelectorAll(".actions button")) choice.toggleAttribute("disabled", isDisabled);
}

/** No card takes an answer until the cards, the pointer and the keys have been at rest for a moment. */
export function holdAnswers() {
  disableAnswers(true);
  clearTimeout(release);
  release = setTimeout(() => {
    release = undefined;
    disableAnswers(false);
  }, HOLD_MS);
}

// Whoever goes on clicking, or holds a key down, has not looked at the new card yet.
addEventListener("pointerdown", () => release !== undefined && holdAnswers(), { capture: true });
addEventListener("keydown", ({ key, repeat }) => ["Enter", " "].includes(key) && repeat && release !== undefined && holdAnswers(), { capture: true });

/** @param {Question} question */
export function ask({ id, message, schema, url }) {
  const fields = fieldsOf(schema);
  const isApproval = !fields.element.children.length;
  /** @param {string} action */
  async function answer(action, content = {}) {
    holdAnswers();
    card.classList.add("answered");
    try {
      await post("api/answer", { id, action, content });
    } catch (error) {
      card.classList.remove("answered");
      holdAnswers();
      throw error;
    }
  }
  const [, lead, call, deadline] = message.match(/^(Allow this call\?) (.*)\n(.*)$/s) ?? [];
  const card = form(
    "question",
    () => answer("accept", fields.read()),
    h("h2", {}, lead ?? (isApproval ? "Your approval is needed" : "A question")),
    call ? h("pre", { tabindex: 0 }, call) : h("p", { class: "verbatim" }, message),
    !!deadline && h("p", { class: "quiet" }, deadline),
    url !== null && /^https?:\/\//.test(url) && h("p", {}, h("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, url)),
    !isApproval && fields.element,
    h("div", { class: "actions" }, button(isApproval ? "Deny" : "Decline", () => answer("decline")), h("button", { class: "primary" }, isApproval ? "Approve" : "Answer")),
  );
  // A system may allow a slower double click than the hold lasts.
  const ignoreRepeat = (/** @type {MouseEvent} */ event) => {
    if (event.detail < 2 || !(event.target instanceof HTMLButtonElement)) return;
    event.preventDefault();
    event.stopPropagation();
  };
  card.addEventListener("click", ignoreRepeat, { capture: true });
  disableCard(card, true);
  holdAnswers();
  return card;
}
