// Requests to the server, and through it to the MCP servers.

import { dialog, pause } from "./dom.js";
import { parse, stringify } from "./json.js";

const QUESTIONS_EVERY_MS = 400;

/**
 * @typedef {object} Info
 * @property {string} name
 * @property {string | null} model
 * @property {boolean} historykeep
 * @property {number} historyretention
 * @property {boolean} useattach
 * @property {boolean} webadvanced
 * @property {number} maxattachments
 * @property {number} maxattachmentbytes
 */

/**
 * What each page is given.
 * @typedef {{main: HTMLElement, params: URLSearchParams, signal: AbortSignal, info: Info}} Visit
 */

/** A token that is being tried. It is stored only once the server has taken it, since other windows use the stored one. */
export const trial = { token: "" };

/** The server has answered, and said no. */
export class Refusal extends Error {}

export const newId = () => [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

/**
 * @param {string} page
 * @param {Record<string, string>} params
 */
export const address = (page, params = {}) => `#/${page}${Object.keys(params).length ? `?${new URLSearchParams(params)}` : ""}`;

/**
 * JSON as its value, and anything else as a blob.
 * @param {string} path
 * @param {RequestInit} request
 * @returns {Promise<any>}
 */
export async function send(path, request = {}) {
  // A header holds bytes, so a token with accents goes as its UTF-8.
  const token = String.fromCharCode(...new TextEncoder().encode(trial.token || (localStorage.getItem("token") ?? "")));
  const response = await fetch(path, { ...request, headers: { "x-mini-a-token": token } }).catch((error) => {
    throw request.signal?.aborted ? error : new Error("The server cannot be reached.");
  });
  if (response.headers.get("content-type") !== "application/json") {
    if (!response.ok) throw new Error(`The server answered ${response.status}.`);
    return response.blob();
  }
  const reply = parse(await response.text());
  if (reply.error === "unauthorized") dispatchEvent(new Event("unauthorized"));
  if (reply.error === "unauthorized") throw new DOMException("", "AbortError");
  if (reply.error) throw new Refusal(reply.error === "session busy" ? "This conversation is still working." : reply.error);
  return reply;
}

/**
 * @param {string} path
 * @param {object} body
 * @param {AbortSignal} [signal]
 */
export const post = (path, body = {}, signal) => send(path, { method: "POST", body: stringify(body), signal });

/**
 * For the servers of the conversation that was open last.
 * @param {string} path
 * @param {object} body
 * @param {AbortSignal} [signal]
 */
export const ofServers = (path, body = {}, signal) => post(`api/${path}`, { uuid: sessionStorage.getItem("chat"), ...body }, signal);

/**
 * Puts a request's questions to the person, for as long as it runs.
 * @param {string} ticket
 * @param {() => boolean} runs
 */
async function attend(ticket, runs) {
  /** @type {{id: string, box: HTMLDialogElement} | undefined} */
  let open;
  for (await pause(QUESTIONS_EVERY_MS); runs(); await pause(QUESTIONS_EVERY_MS)) {
    const [question] = (await post("api/questions", { owner: ticket })).questions;
    if (question?.id === open?.id) continue;
    open?.box.close();
    const { ask } = await import("./questions.js");
    open = question && { id: question.id, box: dialog("A question", ask(question)) };
    open?.box.addEventListener("cancel", () => post("api/answer", { id: question.id, action: "cancel" }));
  }
  open?.box.close();
}

/**
 * `ofServers`, for a request that may need an approval or lead to another question.
 * @param {string} path
 * @param {object} body
 * @param {AbortSignal} [signal]
 */
export function attended(path, body = {}, signal) {
  const ticket = newId();
  let runs = true;
  attend(ticket, () => runs).catch(() => {});
  return ofServers(path, { ...body, ticket }, signal).finally(() => (runs = false));
}

/**
 * A tool's call, a resource or a prompt, with the result as the protocol has it.
 * @param {{server: string, kind?: string, name: string, arguments?: object}} wanted
 * @param {AbortSignal} [signal]
 * @returns {Promise<{result: any, ms: number}>}
 */
export const request = (wanted, signal) => attended("call", wanted, signal);

/**
 * The value that a tool of one of our own servers gives, with plain numbers.
 * @param {string} server
 * @param {string} name
 * @param {object} given
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function call(server, name, given = {}, signal) {
  const { result } = await request({ server, name, arguments: given }, signal);
  const value = JSON.parse(result.structuredContent ? stringify(result.structuredContent) : result.content[0].text);
  if (result.isError) throw new Refusal(value.message);
  return value;
}
