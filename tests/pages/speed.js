// `cargo xtask page-speed`: the size of pages, and the time until their maps are on the screen.

import { statSync } from "node:fs";
import path from "node:path";

import { launch, open, pageOf } from "./browser.js";
import { delayLoop, longTrace, manyPairs } from "./synthetic.js";

const REPEATS = 5;

const given = process.argv.slice(2);
const folders = given.length > 0 ? given : [delayLoop(), longTrace(), manyPairs(1_000_000)];
const browser = await launch();
console.log("| run | page | opens in (median) | slowest |\n|---|--:|--:|--:|");
for (const folder of folders) {
  const seconds = [];
  while (seconds.length < REPEATS) {
    const { page } = await open(browser, pageOf(folder));
    // The page's own clock starts with the navigation, and a frame is out once the next begins.
    const painted = () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now()))));
    seconds.push(Number(await page.evaluate(painted)) / 1000);
    await page.close();
  }
  seconds.sort((a, b) => a - b);
  const megabytes = statSync(path.join(folder, "evidence.html")).size / 1e6;
  console.log(`| ${path.basename(folder)} | ${megabytes.toFixed(2)} MB | ${seconds[REPEATS >> 1].toFixed(2)} s | ${seconds[REPEATS - 1].toFixed(2)} s |`);
}
await browser.close();
