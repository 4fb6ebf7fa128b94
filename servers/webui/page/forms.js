// A form made from a JSON Schema.

import { newId } from "./api.js";
import { h } from "./dom.js";
import { numberOf, parse, stringify } from "./json.js";

const MAX_DEPTH = 4;
/** So many choices that must be made are shown all at once. */
const MAX_SPREAD = 6;
const LONG_TEXTS = /^(content|text|body|value|prompt|goal|message|instructions|code|sql|(old|new)Text)$/;

/**
 * `read` gives `undefined` for what is left empty.
 * @typedef {{element: HTMLElement, read: () => any}} Field
 */

/**
 * Follows a reference, and takes the one alternative that is not null.
 * @param {any} schema
 * @param {any} root
 * @returns {any}
 */
function resolved(schema, root, hops = 0) {
  if (typeof schema !== "object" || schema === null || hops > 8) return {};
  const { $ref, anyOf, allOf, ...own } = schema;
  const steps = typeof $ref === "string" && $ref.startsWith("#") ? $ref.split("/").slice(1) : undefined;
  const others = [anyOf, allOf].find(Array.isArray)?.filter((/** @type {any} */ other) => other?.type !== "null") ?? [];
  const inner = steps ? steps.reduce((part, step) => part?.[step], root) : others.length === 1 ? others[0] : undefined;
  const types = [own.type ?? []].flat().filter((type) => type !== "null");
  return { ...resolved(inner, root, hops + 1), ...own, ...(Array.isArray(own.type) && { type: types.length === 1 ? types[0] : undefined }) };
}

/**
 * Each value with its label.
 * @param {any} schema
 * @returns {[unknown, string][] | undefined}
 */
function choicesOf(schema) {
  if (schema.type === "boolean") return [[true, "true"], [false, "false"]];
  if (Array.isArray(schema.enum)) return schema.enum.map((/** @type {unknown} */ own) => [own, String(own)]);
  const isTitled = Array.isArray(schema.oneOf) && schema.oneOf.every((/** @type {any} */ own) => own?.const !== undefined);
  return isTitled ? schema.oneOf.map((/** @type {any} */ own) => [own.const, String(own.title ?? own.const)]) : undefined;
}

/**
 * @param {string} name
 * @param {any} schema
 * @param {any} root
 * @returns {Field & {hint?: string}}
 */
function control(name, schema, root) {
  const placeholder = schema.default === undefined ? "" : typeof schema.default === "string" ? schema.default : stringify(schema.default);
  const choices = choicesOf(schema);
  if (choices) {
    const options = choices.map(([, label], value) => h("option", { value }, label));
    const element = h("select", {}, h("option", { value: "" }, placeholder && `${placeholder} (default)`), ...options);
    return { element, read: () => (element.value === "" ? undefined : choices[Number(element.value)][0]) };
  }
  if (schema.type === "integer" || schema.type === "number") {
    const element = h("input", { type: "number", placeholder, min: schema.minimum, max: schema.maximum, step: schema.type === "integer" ? 1 : "any" });
    return { element, read: () => (element.value === "" ? undefined : numberOf(element.value)) };
  }
  const element = schema.type === "string" && !LONG_TEXTS.test(name) ? h("input", { placeholder }) : h("textarea", { placeholder, rows: 2 });
  element.spellcheck = false;
  if (schema.type === "string") return { element, read: () => element.value || undefined };
  if (schema.type === "array" && resolved(schema.items, root).type === "string") {
    return { element, hint: "One on each line.", read: () => (element.value.trim() ? element.value.split("\n").filter((line) => line.trim()) : undefined) };
  }
  const read = () => {
    try {
      return element.value.trim() ? parse(element.value) : undefined;
    } catch {
      if (!schema.type) return element.value;
      element.focus();
      throw new Error(`${name} is not valid JSON.`);
    }
  };
  return { element, hint: "As JSON.", read };
}

/**
 * @param {string} name
 * @param {any} given
 * @param {any} root
 * @param {{isRequired: boolean, isEnforced: boolean, depth: number}} place
 * @returns {Field}
 */
function field(name, given, root, { isRequired, isEnforced, depth }) {
  const schema = resolved(given, root);
  const title = [String(schema.title ?? name), isRequired && h("span", { class: "quiet" }, " required")];
  if (schema.properties && depth < MAX_DEPTH) {
    const inner = fieldsOf(schema, root, depth + 1, isEnforced);
    const read = () => [inner.read()].find((own) => isRequired || Object.keys(own).length);
    return { element: h("fieldset", {}, h("legend", {}, ...title), inner.element), read };
  }
  const choices = isEnforced && schema.type !== "boolean" ? choicesOf(schema) : undefined;
  if (choices && choices.length <= MAX_SPREAD) {
    const group = newId();
    const radios = choices.map(() => h("input", { type: "radio", name: group, required: true }));
    const rows = radios.map((radio, at) => h("label", { class: "choice" }, radio, choices[at][1]));
    const about = schema.description && h("p", { class: "quiet" }, schema.description);
    return { element: h("fieldset", {}, h("legend", {}, ...title), ...rows, about), read: () => choices[radios.findIndex(({ checked }) => checked)]?.[0] };
  }
  const { element, read, hint } = control(name, schema, root);
  const help = h("p", { class: "quiet", id: newId() }, [schema.description, hint].filter(Boolean).join(" · "));
  Object.assign(element, { id: newId(), required: isEnforced });
  element.setAttribute("aria-describedby", help.id);
  return { element: h("div", { class: "field" }, h("label", { for: element.id }, ...title), element, help), read };
}

/**
 * @param {any} given The schema of an object.
 * @returns {Field}
 */
export function fieldsOf(given, root = given, depth = 0, isEnforced = true) {
  const { properties, required } = resolved(given, root);
  const all = Object.entries(properties ?? {}).map(([name, schema]) => {
    const isRequired = Array.isArray(required) && required.includes(name);
    return { name, ...field(name, schema, root, { isRequired, isEnforced: isEnforced && isRequired, depth }) };
  });
  const read = () => Object.fromEntries(all.map(({ name, read }) => [name, read()]).filter(([, value]) => value !== undefined));
  return { element: h("div", { class: "fields" }, ...all.map(({ element }) => element)), read };
}
