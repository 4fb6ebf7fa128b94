// An approval, or another question that a tool waits on.

import { post } from "./api.js";
import { button, form, h } from "./dom.js";
import { fieldsOf } from "./forms.js";

/** @typedef {{id: string, message: string, schema: any, url: string | null}} Question */

/** @param {Question} question */
export function ask({ id, message, schema, url }) {
  const fields = fieldsOf(schema);
  const isApproval = !fields.element.children.length;
  const answer = (/** @type {string} */ action, content = {}) => post("api/answer", { id, action, content });
  const [, lead, call, deadline] = message.match(/^(Allow this call\?) (.*)\n(.*)$/s) ?? [];
  return form(
    "question",
    () => answer("accept", fields.read()),
    h("h2", {}, lead ?? (isApproval ? "Your approval is needed" : "A question")),
    call ? h("pre", { tabindex: 0 }, call) : h("p", { class: "verbatim" }, message),
    !!deadline && h("p", { class: "quiet" }, deadline),
    url !== null && /^https?:\/\//.test(url) && h("p", {}, h("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, url)),
    !isApproval && fields.element,
    h("div", { class: "actions" }, button(isApproval ? "Deny" : "Decline", () => answer("decline")), h("button", { class: "primary" }, isApproval ? "Approve" : "Answer")),
  );
}
