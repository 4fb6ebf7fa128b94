// The chat page: the list, the thread and the composer, kept up to date with the server.

import { Refusal, address, newId, post } from "../api.js";
import { attempt, button, code, dialog, empty, fill, h, iconButton, messageOf, pause, toast } from "../dom.js";
import { composer } from "./composer.js";
import { conversations } from "./list.js";
import { Thread } from "./thread.js";

const FRAME_MS = 40;
const RETRY_MS = 2000;
/** Another window may go on with the same conversation. */
const IDLE_MS = 5000;

/**
 * The conversations that this window has shown stay open while it does.
 * @type {Set<string>}
 */
const visited = new Set();
/** @type {number | undefined} */
let pinger;

/** @param {import("../api.js").Info} info */
function welcome({ model, useattach, webadvanced }) {
  if (!model) return empty("No model is set", "Run ", code("mini-a modelman"), " or set ", code("OAF_MODEL"), ", and start the server again.");
  const tips = [useattach && matchMedia("(hover: hover)").matches && "Drop a file here to attach it.", webadvanced && "Type / for the commands."];
  return empty("What shall we work on?", ["Ask a question, or give a goal.", ...tips].filter(Boolean).join(" "));
}

/** @param {Thread} thread */
async function offerExport(thread) {
  const { copyAll, saveHtml, saveMarkdown } = await import("./export.js");
  const choice = (/** @type {string} */ label, /** @type {(thread: Thread) => unknown} */ act) => button(label, () => (box.close(), act(thread)));
  const choices = [choice("Copy as Markdown", copyAll), choice("Save as Markdown", saveMarkdown), choice("Save as a web page", saveHtml)];
  const box = dialog("Export", h("h2", {}, "Export this conversation"), h("div", { class: "choices" }, ...choices, button("Cancel", () => box.close(), "bare")));
}

/** @param {import("../api.js").Visit} visit */
export async function show({ main, params, signal, info }) {
  const uuid = params.get("id") ?? ((!params.has("new") && sessionStorage.getItem("chat")) || newId());
  history.replaceState(null, "", address("chat", { id: uuid }));
  sessionStorage.setItem("chat", uuid);
  pinger ??= setInterval(() => visited.forEach((own) => post("ping", { uuid: own }).catch(() => {})), Math.min(60, info.historyretention / 3) * 1000);

  let wake = () => {};
  const thread = new Thread(welcome(info));
  const list = conversations(uuid, info, signal);
  const input = composer(uuid, info, () => (thread.follow(), wake()));
  const [title, model] = [h("h1", {}, "New chat"), h("span", { class: "quiet model" }, info.model)];
  const trouble = h("p", { class: "banner", role: "alert", hidden: true });
  const opener = iconButton("list", "Conversations", list.open);
  const exporter = iconButton("download", "Export", () => offerExport(thread));
  opener.classList.add("narrow");
  exporter.disabled = true;
  const pane = h("section", { class: "chat", "aria-label": "Conversation" }, h("div", { class: "bar" }, opener, title, model, exporter), trouble, thread.element, input.element);
  input.takeDrops(pane);
  fill(main, h("div", { class: "split" }, list.element, pane));
  input.focus();
  addEventListener("keydown", ({ key }) => key === "Escape" && !document.querySelector("dialog") && input.stop(), { signal });
  const name = document.title;

  let known = { epoch: "", revision: 0 };
  let shown = "";
  while (!signal.aborted) {
    const woken = new Promise((resolve) => (wake = () => resolve(undefined)));
    try {
      const news = await post("api/chat", { uuid, ...known }, signal);
      const [last, focused] = [thread.exchanges.at(-1), document.activeElement];
      if (last?.last?.state === "running" && news.length < thread.exchanges.length) {
        toast("The server ended before it could save your last message. Here it is again.", true);
        input.putBack(last.text);
      }
      thread.update(news, news.epoch !== known.epoch);
      document.title = news.questions.length ? `Waiting for you · ${name}` : name;
      known = { epoch: news.epoch, revision: news.revision };
      input.setBusy(news.busy);
      if (focused && !focused.checkVisibility()) input.focus();
      [title.textContent, model.textContent] = [thread.title(), news.model ?? info.model];
      [trouble.hidden, exporter.disabled] = [true, !news.length];
      if (news.length) visited.add(uuid);
      if (shown !== (shown = `${news.length} ${news.busy}`)) attempt(list.refresh);
      await (news.busy ? pause(FRAME_MS) : Promise.race([woken, pause(IDLE_MS)]));
    } catch (error) {
      if (!shown) attempt(list.refresh);
      shown ||= "failed";
      [trouble.textContent, trouble.hidden] = [messageOf(error) + (error instanceof Refusal ? "" : " Trying again…"), false];
      await pause(RETRY_MS);
    }
  }
}
