// `cargo xtask picture`: the heat map of `glitchwright demo`, for the README.

import { launch, open, pageOf } from "./browser.js";
import { store } from "./command.js";

const MARGIN = 14;

const browser = await launch();
const options = { viewport: { width: 1060, height: 900 }, deviceScaleFactor: 1.5 };
const { page } = await open(browser, pageOf(store("demo", "demo")), options);
const [title, map] = await Promise.all([".title", ".map"].map((it) => page.locator(`.drawn ${it}`).boundingBox()));
if (!title || !map) throw new Error("the page shows no heat map");
const top = title.y + 1;
const clip = { x: map.x - MARGIN, y: top, width: map.width + 2 * MARGIN, height: map.y + map.height + MARGIN - top };
await page.screenshot({ path: process.argv[2], clip });
await browser.close();
