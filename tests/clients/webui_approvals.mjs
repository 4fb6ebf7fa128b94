// Answers approvals in the web UI as a hasty person would, and sends numbers that a double cannot hold.
//   node webui_approvals.mjs NODE_MODULES ADDRESS TOKEN
// The model's script and the servers are in tests/e2e/webui/browser.rs.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const [modules, address, token] = process.argv.slice(2);
const { chromium } = createRequire(`${modules}/`)("playwright-core");
const quiet = "gpu quic background-networking component-update sync".split(" ").map((name) => `--disable-${name}`);
const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim(), args: quiet });
const page = await browser.newPage();
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
const answers = [];
page.on("request", (request) => request.url().endsWith("/api/answer") && answers.push(request.postDataJSON().action));

const role = (name, label, within = page) => within.getByRole(name, { name: label, exact: true });
const card = (text) => page.locator(".question", { hasText: text });

async function say(text) {
  await role("textbox", "Message").fill(text);
  await page.keyboard.press("Enter");
}

/** Ends a turn whose first card was approved, by denying the one that is left. */
async function denyTheRest() {
  await role("button", "Deny", page.locator(".question:not(.answered)")).click();
  await role("button", "Send").waitFor();
  assert.deepEqual(answers.splice(0), ["accept", "decline"]);
}

/** The page's clock stands still meanwhile, so that a slow machine cannot stretch a gap between two clicks. */
async function withPausedClock(work) {
  await page.clock.pauseAt((await page.evaluate(() => Date.now())) + 5000);
  await work();
  await page.clock.resume();
}

/** Clicks `button`, wherever it is, without waiting for it to take clicks. */
const clickAt = (button, options) => button.click({ force: true, ...options });

/** Lets the page poll until `locator` shows, in far less of its own time than a hold lasts. */
async function pollUntil(locator) {
  for (let step = 0; step < 10 && !(await locator.count()); step++) {
    await page.clock.runFor(45);
    await locator.waitFor({ timeout: 1000 }).catch(() => {});
  }
}

async function repeatedInput(repeat) {
  await say("Write and delete");
  const first = role("button", "Approve", card("write-file"));
  await first.click({ trial: true });
  await withPausedClock(async () => {
    await clickAt(first);
    const next = role("button", "Approve", card("delete-file"));
    await pollUntil(next);
    await repeat(next);
  });
  await denyTheRest();
}

async function clickingOn(next) {
  for (let click = 0; click < 5; click++) {
    await clickAt(next);
    await page.clock.runFor(450);
  }
}

async function slowDoubleClick(next) {
  await page.clock.runFor(900);
  await next.hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
}

async function holdingEnter(next) {
  await page.locator(".thread").focus();
  await page.keyboard.down("Enter");
  for (let repeat = 0; repeat < 10; repeat++) {
    await next.focus();
    await page.keyboard.down("Enter");
    await page.clock.runFor(200);
  }
  await page.keyboard.up("Enter");
}

async function twoCardsAtOnce() {
  await say("Read both");
  const other = role("button", "Approve", card("precious.txt"));
  await other.click({ trial: true });
  await withPausedClock(async () => {
    await clickAt(role("button", "Approve", card("n.txt")));
    await clickAt(other);
  });
  await denyTheRest();
}

async function exportOfTheMemory() {
  await role("link", "Memory").click();
  // The chat, which shows until then, has an Export of its own.
  await page.getByText("Something to export").waitFor();
  await role("button", "Export").click();
  const [saved] = await Promise.all([page.waitForEvent("download"), role("button", "Approve", card("memory_pack")).click()]);
  assert.equal(readFileSync(await saved.path(), "latin1").slice(0, 2), "PK");
  await page.locator("dialog").waitFor({ state: "detached" });
}

/** Calls the tool, and expects each of `numbers` in the approval and in what the server got. */
async function callWith(numbers) {
  await role("button", "Call").click();
  const asked = await card("record").innerText();
  await role("button", "Approve").click();
  await page.getByText("Worked").waitFor();
  const received = await page.locator(".outcome pre").first().innerText();
  for (const number of numbers) {
    const whole = new RegExp(`[\\s:,[]${number.replace(".", "\\.")}[\\s,\\]}]`);
    assert.match(asked, whole);
    assert.match(received, whole);
  }
  await page.locator("dialog").waitFor({ state: "detached" });
}

async function digits() {
  await page.goto(`${address}/#/tools?server=recorder&kind=tool&name=record`);
  await page.getByLabel("id", { exact: true }).fill("001234567890123456789");
  await page.getByLabel("price").fill(".10");
  await page.getByLabel("more").fill('[123456789012345678901234567890, "1.50 \\" 2.50", 1e3]');
  await callWith(["1234567890123456789", "0.10", "123456789012345678901234567890", "1e3"]);

  await role("button", "Edit as JSON").click();
  const json = page.getByLabel("The arguments as JSON");
  assert.match(await json.inputValue(), /"id": 1234567890123456789,\s+"price": 0\.10,.*"1\.50 \\" 2\.50"/s);
  await json.fill('{"id": -98765432109876543210123, "price": 0.1234567890123456789012}');
  await callWith(["-98765432109876543210123", "0.1234567890123456789012"]);
}

try {
  await page.clock.install();
  await page.goto(`${address}/#token=${token}`);
  for (const repeat of [clickingOn, slowDoubleClick, holdingEnter]) await repeatedInput(repeat);
  for (const step of [twoCardsAtOnce, exportOfTheMemory, digits]) await step();
  assert.deepEqual(faults, []);
} catch (error) {
  console.error(error, faults, await page.locator("body").innerText());
  process.exitCode = 1;
}
await browser.close();
