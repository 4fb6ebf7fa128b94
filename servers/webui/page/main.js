// The token, the theme, and which page is shown.

import { send, trial } from "./api.js";
import { code, empty, fill, form, h, iconButton, messageOf, one } from "./dom.js";

/** @type {Record<string, () => Promise<{show: (visit: import("./api.js").Visit) => Promise<void>}>>} */
const PAGES = {
  chat: () => import("./chat/page.js"),
  wiki: () => import("./wiki.js"),
  memory: () => import("./memory.js"),
  tools: () => import("./tools.js"),
};

const main = one("main");
/** @type {import("./api.js").Info | undefined} */
let info;
let leaving = new AbortController();

/** Tries a token that came in the address, and takes it out of there. */
function takeToken() {
  const token = [location.hash, location.search].map((part) => new URLSearchParams(part.slice(1)).get("token")).find(Boolean);
  if (!token) return;
  [trial.token, info] = [token, undefined];
  history.replaceState(null, "", location.pathname + (location.hash.startsWith("#/") ? location.hash : ""));
}

function signIn() {
  leaving.abort();
  info = undefined;
  const wasTried = trial.token !== "";
  trial.token = "";
  const isStored = localStorage.getItem("token") !== null;
  // An old link need not stand in the way of a good token.
  if (wasTried && isStored) return void route();
  one("nav").hidden = true;
  const field = h("input", { type: "password", id: "token", required: true, autocomplete: "current-password" });
  const submit = () => {
    trial.token = field.value.trim();
    return route();
  };
  const help = h("p", {}, "Open the address that mini-a printed when it started, or enter its ", code("webtoken"), ".");
  const fault = (wasTried || isStored) && h("p", { class: "fault", role: "alert" }, "That token is not this server's. A generated one changes at each start.");
  const fields = [h("label", { for: "token" }, "Token"), field, fault, h("button", { class: "primary" }, "Sign in")];
  fill(main, form("sign-in", submit, h("h1", {}, "Sign in"), help, ...fields));
  field.focus();
}

async function route() {
  takeToken();
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [, wanted, query] = location.hash.match(/^#\/(\w+)\??(.*)$/) ?? [];
  const page = Object.hasOwn(PAGES, wanted) ? wanted : "chat";
  try {
    const [known, { show }] = await Promise.all([info ?? send("info", { signal }), PAGES[page]()]);
    signal.throwIfAborted();
    info = known;
    if (trial.token) localStorage.setItem("token", trial.token);
    trial.token = "";
    one("nav").hidden = false;
    one("#name").textContent = known.name;
    for (const link of document.querySelectorAll(".top nav a")) {
      const isCurrent = link.getAttribute("href") === `#/${page}`;
      link.ariaCurrent = isCurrent ? "page" : null;
      if (isCurrent) document.title = `${link.textContent} · ${known.name}`;
    }
    await show({ main, params: new URLSearchParams(query), signal, info: known });
  } catch (error) {
    if (!signal.aborted) fill(main, empty("This page cannot be shown", messageOf(error)));
  }
}

function switchTheme() {
  const { dataset } = document.documentElement;
  dataset.theme = dataset.theme === "dark" ? "light" : "dark";
  localStorage.setItem("theme", dataset.theme);
  dispatchEvent(new Event("theme"));
}

one(".top").append(iconButton("theme", "Switch between light and dark", switchTheme));
addEventListener("unauthorized", signIn);
addEventListener("hashchange", route);
route();
