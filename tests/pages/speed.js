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

const given = process.argv.slice(2).map((it) => path.resolve(it));
const folders = given.length > 0 ? given : [delayLoop(), longTrace(), manyPairs(1_000_000)];
const browser = await launch();
console.log("| run | page | opens in (median) | slowest | load average |\n|---|--:|--:|--:|--:|");
for (const folder of folders) {
  const seconds = [];
  while (seconds.length < REPEATS) {
    const page = await browser.newPage();
    await page.addInitScript(reportPaint);
    const [message] = await Promise.all([page.waitForEvent("console"), page.goto(pageOf(folder))]);
    seconds.push(Number(message.text()) / 1000);
    await page.close();
  }
  seconds.sort((a, b) => a - b);
  const megabytes = (statSync(path.join(folder, "evidence.html")).size / 1e6).toFixed(2);
  const times = [seconds[REPEATS >> 1], seconds[REPEATS - 1]].map((it) => `${it.toFixed(2)} s`);
  console.log(`| ${[path.basename(folder), `${megabytes} MB`, ...times, loadavg()[0].toFixed(1)].join(" | ")} |`);
}
await browser.close();
