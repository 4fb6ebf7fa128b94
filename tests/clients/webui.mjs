// Uses the web UI in headless Chromium as a person would, and fails on the first thing that is not as it should be.
//   node webui.mjs NODE_MODULES ADDRESS TOKEN PDF [SCREENSHOT_FOLDER]
// The model's script, the wiki and the memory are in tests/e2e/webui/browser.rs.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const [modules, address, token, pdf, pictures] = process.argv.slice(2);
const { chromium } = createRequire(`${modules}/`)("playwright-core");
const quiet = "gpu quic background-networking component-update sync".split(" ").map((name) => `--disable-${name}`);
const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim(), args: quiet });
const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, permissions: ["clipboard-read", "clipboard-write"] });
const page = await context.newPage();
const seen = { faults: [], outside: [], violations: [], screens: 0 };
page.on("console", (message) => ["error", "warning"].includes(message.type()) && seen.faults.push(message.text()));
page.on("pageerror", (error) => seen.faults.push(error.message));
page.on("dialog", (dialog) => seen.faults.push(`alert: ${dialog.message()}`) && dialog.dismiss());
await context.route((url) => url.origin !== address, (route) => {
  seen.outside.push(route.request().url());
  return route.fulfill({ contentType: "image/svg+xml", body: '<svg xmlns="http://www.w3.org/2000/svg" width="80" height="40"/>' });
});

const role = (name, label, within = page) => within.getByRole(name, { name: label, exact: true });
const sees = (text) => page.getByText(text).first().waitFor();
const idle = () => role("button", "Send").waitFor();

async function say(text) {
  await role("textbox", "Message").fill(text);
  await page.keyboard.press("Enter");
  await page.locator(".asked p", { hasText: text }).waitFor();
}

/** Checks the screen that is shown at both widths and in both themes. */
async function inspect(name) {
  await page.locator(".toast").first().waitFor({ state: "detached" });
  await page.mouse.move(0, 0);
  await page.evaluate(readFileSync(`${modules}/axe-core/axe.min.js`, "utf8"));
  for (const theme of ["dark", "light"]) {
    await page.evaluate(() => document.querySelector(".top > button").click());
    for (const [device, width, height] of [["phone", 375, 740], ["desktop", 1280, 800]]) {
      await page.setViewportSize({ width, height });
      await page.waitForTimeout(pictures ? 600 : 100);
      const { violations } = await page.evaluate(() => globalThis.axe.run({ iframes: false, preload: false }));
      const grave = violations.filter(({ impact }) => pictures || ["serious", "critical"].includes(impact));
      seen.violations.push(...grave.map(({ id, impact, nodes }) => `${name} ${device} ${theme}: ${impact} ${id} at ${nodes[0].target}`));
      const overflows = () => [...document.querySelectorAll("html, .thread, .scroller")].some((own) => own.scrollWidth > own.clientWidth);
      if (await page.evaluate(overflows)) seen.violations.push(`${name} ${device} ${theme}: it scrolls sideways`);
      if (pictures) await page.screenshot({ path: `${pictures}/${name}-${device}-${theme}.png` });
      seen.screens += 1;
    }
  }
}

async function signIn() {
  await page.goto(address);
  await role("heading", "Sign in").waitFor();
  await page.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  await sees("not this server's");
  await inspect("sign-in");

  const first = await (await browser.newContext()).newPage();
  await first.goto(`${address}/#token=${token}`);
  await first.getByText("What shall we work on?").waitFor();
  const sizes = await first.evaluate(() => performance.getEntries().map((own) => [own.transferSize ?? 0, own.decodedBodySize ?? 0]));
  [seen.firstLoadBytes, seen.firstLoadUnpacked] = [0, 1].map((at) => sizes.reduce((sum, own) => sum + own[at], 0));
  await first.context().close();

  await page.goto(`${address}/?token=${token}`);
  await sees("What shall we work on?");
  assert(!page.url().includes(token));
  await page.goto(`${address}/?token=of-an-earlier-start`);
  await sees("What shall we work on?");
  await inspect("empty");
}

async function chat() {
  await say("How do we roll back a release?");
  await page.locator(".question").waitFor();
  assert.match(await page.locator(".question").innerText(), /retrieve.*roll back/s);
  await inspect("approval");
  await sees("Without an answer in 600 s");
  await role("button", "Approve").click();
  await page.locator(".running .answer", { hasText: "Roll back in three steps" }).waitFor();
  assert(!(await page.locator(".answer").innerText()).includes("on call"), "the answer came in one piece");
  await role("button", "Copy the answer").click();
  assert.match(await page.evaluate(() => navigator.clipboard.readText()), /^Roll back in three steps.*on call/s);
  assert(await page.locator(".answer table").count(), "no table");
  assert(await page.locator(".answer pre span").count(), "no colour in the code");
  await page.getByText("Activity · 1 tool call").click();
  await inspect("chat");

  await role("link", "New chat").click();
  await sees("What shall we work on?");
  await say("Never finish");
  await role("button", "Stop").click();
  await sees("Stopped");
  await idle();

  await say("Ask me");
  await role("radio", "Tokyo").check();
  await inspect("question");
  await role("button", "Answer").click();
  await page.locator(".answer", { hasText: "The user answers: Tokyo" }).waitFor();
  await idle();

  const name = "<img src=x onerror=alert(1)>.pdf";
  await page.locator("input[type=file]").setInputFiles({ name, mimeType: "application/pdf", buffer: readFileSync(pdf) });
  await page.locator(".chips [aria-busy=false]").waitFor();
  await say("Read this markup");
  await sees("The file says: Quarterly figures");
  await idle();
  await page.reload();
  await sees("The file says: Quarterly figures");
  assert.equal(await page.locator(".file summary").innerText(), name);
  assert.match(await page.locator(".answer").last().innerText(), /<script>alert\(1\)<\/script>/);
  assert.equal(await page.locator(".thread :is(script, [onerror], [onclick], [href^=javascript], img:not([src^=data]))").count(), 0);
  await page.locator(".drawing img").click();
  await inspect("markup");
  assert.deepEqual(seen.outside, []);
  await role("button", "Load from pictures.example").click();
  await page.frameLocator("iframe.outside").locator("img").waitFor();
  assert.deepEqual(seen.outside.splice(0), ["https://pictures.example/cat.png"]);

  await page.getByRole("link", { name: "How do we roll back" }).click();
  await sees("Roll back in three steps");
  await role("button", "Export").click();
  const [saved] = await Promise.all([page.waitForEvent("download"), role("button", "Save as a web page").click()]);
  assert.match(readFileSync(await saved.path(), "utf8"), /How do we roll back.*Roll back in three steps/s);
}

async function figures() {
  await role("link", "New chat").click();
  await sees("What shall we work on?");
  await say("Draw the figures");
  const map = page.frameLocator("figure[data-kind=map] iframe");
  const drawn = ["figure[data-kind=diagram] img", "figure[data-kind=chart] canvas", ".katex"].map((own) => page.locator(own).first());
  await Promise.all([...drawn, map.locator("path.leaflet-interactive").last()].map((own) => own.waitFor()));
  await sees("This cannot be drawn");
  const middlePoint = (at) =>
    page.locator("figure[data-kind=chart]").nth(at).locator("canvas").evaluate((canvas) => {
      const [first, middle, last] = globalThis.Chart.getChart(canvas).getDatasetMeta(0).data.map(({ x }) => x);
      return ((middle - first) / (last - first)).toFixed(1);
    });
  assert.deepEqual([await middlePoint(1), await middlePoint(2)], ["0.1", "0.5"]);
  const circle = map.locator("path.leaflet-interactive").first();
  const style = await Promise.all(["fill", "fill-opacity", "stroke-width"].map((name) => circle.getAttribute(name)));
  assert.deepEqual(style, ["gold", "0.6", "7"]);
  assert.equal(await map.locator(".leaflet-grab").count(), 0);
  await map.locator("path.leaflet-interactive").last().click();
  assert.equal(await map.locator(".leaflet-popup-content").innerText(), "<b onclick=alert(1)>Lisbon</b>");
  await inspect("map");
  await page.locator(".thread").evaluate((own) => own.scrollTo(0, 0));
  await inspect("figures");
  assert.deepEqual(seen.outside, []);
  await map.getByRole("button", { name: "Load from OpenStreetMap" }).click();
  await map.locator(".leaflet-tile-loaded").first().waitFor();
  assert(seen.outside.every((url) => url.startsWith("https://tile.openstreetmap.org/")));
  await role("button", "Open full screen").click();
  await inspect("viewer");
  await page.keyboard.press("Escape");
  await page.setViewportSize({ width: 375, height: 740 });
  await role("button", "Conversations").click();
  await inspect("drawer");
  await page.keyboard.press("Escape");
  seen.outside = [];
}

async function links() {
  await page.goto(`${address}/#/wiki?page=notes/links.md`);
  await role("link", "Plain").waitFor();
  const leads = await page.locator("article a").evaluateAll((all) => all.map((link) => [`${link.text}:`, ...link.classList, ...new URLSearchParams(link.hash.split("?")[1]).values()].join(" ")));
  assert.deepEqual(leads, [
    "C++: notes/C++.md",
    "C: notes/C.md",
    "Plain: notes/C.md",
    "all: runbooks/",
    "old: broken",
    "C--: broken",
    "block: notes/links.md ^far",
    "inner: notes/links.md Outer#Inner",
    "lost: broken notes/C.md Nope",
    "spec.pdf: attachment",
    "On call: on-call.md",
  ]);
  await sees("the file notes/spec.pdf is in the wiki");
  await page.locator("article .katex").waitFor();
  assert.doesNotMatch(await page.locator("article").innerText(), /Hidden/);
  await inspect("links");

  const isAtTheTop = (selector) => {
    const distance = document.querySelector(selector)?.getBoundingClientRect().top - document.querySelector(".scroller")?.getBoundingClientRect().top;
    return Math.abs(distance) < 40;
  };
  const landsOn = async (selector) => {
    for (let tries = 0; !(await page.evaluate(isAtTheTop, selector)); tries += 1) {
      assert(tries < 300, `${selector} is not at the top`);
      await page.waitForTimeout(100);
    }
  };
  await role("link", "block").click();
  await landsOn("p:has(> #place)");
  assert.match(await page.locator("p:has(> #place)").innerText(), /^Far down/);
  // The second click changes no address.
  for (let clicks = 0; clicks < 2; clicks += 1) {
    await page.locator(".scroller").evaluate((scroller) => scroller.scrollTo(0, 0));
    await role("link", "inner").click();
    await landsOn(".prose h3");
  }
}

async function wiki() {
  await role("link", "Wiki").click();
  await sees("runbooks");
  await inspect("wiki");
  await role("searchbox", "Search the wiki").fill("roll back release");
  await page.keyboard.press("Enter");
  await page.locator("mark").first().waitFor();
  await inspect("search");
  await page.getByRole("link", { name: "Rolling back" }).first().click();
  await page.locator(".backlinks").getByText("Deploying").waitFor();
  await inspect("page");
  await role("link", "on call").click();
  await page.locator(".prose h1", { hasText: "On call" }).waitFor();
  assert.match(await page.locator("div.prose").innerText(), /<img src=x onerror=alert\(1\)>/);
  assert.equal(await page.locator("main :is(script, img, [href^=javascript])").count(), 0);
  await links();
  await role("link", "Lint").click();
  await sees("broken link");
  await inspect("lint");
  await role("link", "Atlas").click();
  await page.frameLocator(".atlas").locator("#panel button").first().waitFor();
  await inspect("atlas");
}

async function memory() {
  await role("link", "Memory").click();
  await sees("of 4 KiB");
  await inspect("memory");
  await role("searchbox", "Search the memory").fill("releases");
  await page.keyboard.press("Enter");
  await page.getByText("Prefers short answers").waitFor({ state: "detached" });
  await role("button", "Edit").click();
  await page.getByLabel("Text").fill("Releases are cut on Fridays");
  await inspect("edit");
  await role("button", "Save").click();
  await page.locator(".value", { hasText: "Fridays" }).waitFor();
  const [saved] = await Promise.all([page.waitForEvent("download"), role("button", "Export").click()]);
  assert.equal(readFileSync(await saved.path(), "latin1").slice(0, 2), "PK");
  await role("button", "Forget").click();
  await role("button", "Forget", page.locator("dialog")).click();
  await sees("Nothing matches");
}

async function tools() {
  await role("link", "Tools").click();
  await role("combobox", "Server").selectOption("time");
  await page.getByRole("button", { name: /^timezone-tools/ }).waitFor();
  await sees("is known to trouble a client");
  await role("combobox", "Server").selectOption("odd");
  await sees("Inline the type");
  await inspect("servers");
  await page.getByRole("button", { name: /^Overview/ }).click();
  await inspect("check");
  await role("combobox", "Server").selectOption("time");
  await page.getByRole("button", { name: /^current-time/ }).click();
  await page.getByLabel("timezone").fill("Asia/Tokyo");
  await page.keyboard.press("Enter");
  await page.locator(".outcome pre", { hasText: "+09:00" }).first().waitFor();
  await inspect("tools");
  await role("combobox", "Server").selectOption("wiki");
  await page.getByRole("button", { name: /^retrieve/ }).click();
  await page.getByLabel("query").fill("deploy");
  await page.keyboard.press("Enter");
  await role("button", "Approve", page.locator("dialog")).click();
  await sees("Worked");
}

try {
  for (const step of [signIn, chat, figures, wiki, memory, tools]) await step();
  console.log(JSON.stringify(seen));
} catch (error) {
  if (pictures) await page.screenshot({ path: `${pictures}/failure.png` });
  console.error(error, seen, await page.locator("body").innerText());
  process.exitCode = 1;
}
await browser.close();
