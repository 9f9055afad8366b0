// Opens pages in the Chromium on PATH, and notes whatever a page should never do.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

/** @import { Browser, BrowserContextOptions, Page } from "playwright-core" */

const LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";

export function launch() {
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  const executablePath = folders.map((it) => path.join(it, "chromium")).find(existsSync);
  if (!executablePath) throw new Error("there is no chromium on PATH; `cargo xtask test` installs it");
  return chromium.launch({ executablePath, args: ["--disable-gpu", LOOPBACK_ONLY] });
}

/** @param {string} folder */
export const pageOf = (folder) => pathToFileURL(path.join(folder, "evidence.html")).href;

/**
 * @param {Browser} browser
 * @param {string} url
 * @param {BrowserContextOptions} [options]
 */
export async function open(browser, url, options) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
  page.setDefaultTimeout(30_000);
  /** @type {string[]} Console messages, errors, dialogs, and requests for anything but a page. */
  const faults = [];
  page.on("console", (message) => faults.push(`console: ${message.text()}`));
  page.on("pageerror", (error) => faults.push(`error: ${error.message}`));
  page.on("dialog", (dialog) => dialog.dismiss().then(() => faults.push("dialog")));
  page.on("request", (request) => request.isNavigationRequest() || faults.push(`request: ${request.url()}`));
  await page.goto(url);
  if (options?.javaScriptEnabled !== false) await drawn(page);
  return { page, faults };
}

/**
 * Whatever `check` does, the page must log nothing and ask for nothing.
 * @param {Browser} browser
 * @param {string} url
 * @param {(page: Page) => Promise<void>} check
 * @param {BrowserContextOptions} [options]
 */
export async function visit(browser, url, check, options) {
  const { page, faults } = await open(browser, url, options);
  await check(page);
  assert.deepEqual(faults, []);
  await page.close();
}

export const NARROW = { viewport: { width: 360, height: 700 } };

/** @param {Page} page */
export async function fitsNarrow(page) {
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), NARROW.viewport.width);
}

/**
 * Waits for the maps of the section that is shown, if there is one.
 * @param {Page} page
 */
export const drawn = (page) => page.locator(".view:not([hidden]):not(.drawn)").waitFor({ state: "detached" });

/**
 * A part of the section that is shown.
 * @param {Page} page
 * @param {string} selector
 */
export const shown = (page, selector) => page.locator(`.view:not([hidden]) ${selector}`);

/**
 * The first and the last tick that the heat map says it shows.
 * @param {Page} page
 */
export async function ticksInView(page) {
  const words = await shown(page, ".range b").textContent();
  return (words?.match(/[\d,]+/g) ?? []).map((it) => Number(it.replaceAll(",", "")));
}

/**
 * Where a cell of the heat map is on the screen, going by the row's name and the stated range.
 * @param {Page} page
 * @param {string} model
 * @param {number} tick
 * @returns {Promise<[number, number]>}
 */
export async function placeOf(page, model, tick) {
  await shown(page, ".plot").evaluate((plot) => plot.scrollIntoView({ block: "center" }));
  const [first, last] = await ticksInView(page);
  const name = await shown(page, ".plot .model").getByText(model, { exact: true }).boundingBox();
  const track = await shown(page, ".overview .track").boundingBox();
  if (!name || !track) throw new Error(`the map has no row ${model}`);
  return [track.x + ((tick - first + 0.5) / (last + 1 - first)) * track.width, name.y + name.height / 2];
}
