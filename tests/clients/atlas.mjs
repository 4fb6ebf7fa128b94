// Uses an atlas in headless Chromium, and prints what it saw as JSON.
//   node atlas.mjs NODE_MODULES GRAPH_FOLDER QUERY [SCREENSHOT_PREFIX]

import { execSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const [modules, folder, query, pictures] = process.argv.slice(2);
const { chromium } = createRequire(`${modules}/`)("playwright-core");
const quiet = "gpu quic background-networking component-update sync".split(" ").map((name) => `--disable-${name}`);
const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim(), args: quiet });
const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, offline: true });
const seen = { faults: [], requests: [] };
page.on("console", (message) => seen.faults.push(message.text()));
page.on("pageerror", (error) => seen.faults.push(error.message));
page.on("dialog", (dialog) => seen.faults.push(dialog.message()) && dialog.dismiss());
page.on("request", (request) => seen.requests.push(request.url().split("/").pop()));

const picture = (name) => pictures && page.screenshot({ path: `${pictures}-${name}.png` });
const pixels = async () => (await page.locator("canvas").screenshot()).toString("base64");
const heading = () => page.locator("#panel h2").textContent();

await page.goto(pathToFileURL(`${folder}/atlas.html`).href);
seen.communities = await page.locator("#panel button").count();
await picture("whole");

// A step of the wheel on each frame, in and out again.
seen.frameMs = await page.evaluate(async () => {
  const [canvas, times] = [document.querySelector("canvas"), []];
  for (let step = 0; step < 120; step += 1) {
    const began = performance.now();
    canvas.dispatchEvent(new WheelEvent("wheel", { deltaY: step < 60 ? -25 : 25, clientX: 890, clientY: 450 }));
    await new Promise(requestAnimationFrame);
    times.push(performance.now() - began);
  }
  times.sort((a, b) => a - b);
  return { median: times[60], p95: times[114] };
});
const before = await pixels();
await page.getByLabel("Zoom in").click();
seen.zooms = before !== (await pixels());

await page.getByLabel("Find a page").fill(query);
await page.keyboard.press("Enter");
seen.title = await heading();
seen.panel = await page.locator("#panel").innerText();
seen.elements = await page.locator("#panel img, #panel script, #panel b").count();
await picture("page");

await page.keyboard.press("Escape");
await page.locator("#panel button").first().click();
const community = await heading();
const members = await page.locator("#panel").innerText();
await picture("community");
// The middle of a community is its hub.
await page.locator("canvas").click();
seen.clicks = (await page.locator("#panel").innerText()) !== members && (await heading()) === community;

if (existsSync(`${folder}/graph.mmd`)) {
  const blank = await browser.newPage({ offline: true });
  await blank.addScriptTag({ path: `${modules}/mermaid/dist/mermaid.min.js` });
  seen.mermaid = await blank.evaluate(async (chart) => {
    const { svg } = await globalThis.mermaid.render("chart", chart);
    const nodes = new DOMParser().parseFromString(svg, "text/html").querySelectorAll(".node");
    return [...nodes].map((node) => node.textContent);
  }, readFileSync(`${folder}/graph.mmd`, "utf8"));
}
await browser.close();
console.log(JSON.stringify(seen));
