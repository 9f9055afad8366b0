// `cargo xtask page-speed`: the size of pages, and the time until their maps are on the screen.

import { statSync } from "node:fs";
import { loadavg } from "node:os";
import path from "node:path";

import { launch, pageOf } from "./browser.js";
import { delayLoop, longTrace, manyPairs } from "./synthetic.js";

const REPEATS = 5;

/** Runs in the page, whose clock starts with the navigation. A frame is out once the next begins. */
function reportPaint() {
  const observer = new MutationObserver(() => {
    if (!document.querySelector(".drawn")) return;
    observer.disconnect();
    requestAnimationFrame(() => requestAnimationFrame(() => console.log(performance.now())));
  });
  observer.observe(document, { subtree: true, attributeFilter: ["class"] });
}

/**
 * In seconds: the time on the clock, and the CPU time of the page's process, which other work on
 * the machine hardly changes.
 * @param {string} folder
 */
async function load(folder) {
  const page = await browser.newPage();
  const tools = await page.context().newCDPSession(page);
  await tools.send("Performance.enable");
  await page.addInitScript(reportPaint);
  const [message] = await Promise.all([page.waitForEvent("console"), page.goto(pageOf(folder))]);
  const { metrics } = await tools.send("Performance.getMetrics");
  await page.close();
  return [Number(message.text()) / 1000, metrics.find((it) => it.name === "ProcessTime")?.value ?? NaN];
}

const given = process.argv.slice(2).map((it) => path.resolve(it));
const folders = given.length > 0 ? given : [delayLoop(), longTrace(), manyPairs(1_000_000)];
const browser = await launch();
console.log("| run | page | opens in | CPU time | load average |\n|---|--:|--:|--:|--:|");
for (const folder of folders) {
  /** @type {number[][]} */
  const loads = [];
  while (loads.length < REPEATS) loads.push(await load(folder));
  const medians = [0, 1].map((kind) => loads.map((it) => it[kind]).sort((a, b) => a - b)[REPEATS >> 1]);
  const megabytes = (statSync(path.join(folder, "evidence.html")).size / 1e6).toFixed(2);
  const cells = [path.basename(folder), `${megabytes} MB`, ...medians.map((it) => `${it.toFixed(2)} s`), loadavg()[0].toFixed(1)];
  console.log(`| ${cells.join(" | ")} |`);
}
await browser.close();
