import assert from "node:assert/strict";
import path from "node:path";
import { after, test } from "node:test";

import { NARROW, fitsNarrow, launch, pageOf, visit } from "../browser.js";
import { ROOT, editJson, glitchwright, readJson, store } from "../command.js";

const browser = await launch();
after(() => browser.close());
const [suite, image] = ["suite.yaml", "images/fragile-O2-cortex-m3.elf"].map((it) => path.join(ROOT, "firmware/console", it));
const folder = store("fragile", "bench", "run", "--suite", suite, "--artifact", image);
/** @type {{ bench: { tests: any[] }, fault_injections: any[] }} */
const { bench, fault_injections: faults } = readJson(folder, "evidence.json");

test("the verdict says that the board was virtual, and each test has its result", () =>
  visit(browser, pageOf(folder), async (page) => {
    const failed = bench.tests.filter((it) => it.status === "failed");
    assert.equal(await page.locator("h1.bad").innerText(), `${failed.length} of 3 tests failed on a virtual board`);
    assert.deepEqual(await page.locator("#tests .status").allTextContents(), bench.tests.map((it) => it.status));
    assert.deepEqual(await page.locator("#tests .why code").allTextContents(), failed.map((it) => it.failure.category));
    assert.match(await page.locator("#tests").innerText(), /REQ-WATCHDOG/);
  }));

test("each fault has a timeline that agrees with the evidence, and its log", () =>
  visit(browser, pageOf(folder), async (page) => {
    assert.equal(await page.locator(".timeline").count(), faults.length);
    assert.ok(["recovered", "not_recovered"].every((result) => faults.some((it) => it.result === result)));
    for (const [index, fault] of faults.entries()) {
      if (!fault.restored_at) continue;
      await page.locator("#faults tbody a").nth(index).click();
      const article = page.locator(".fault:target");
      const [held, recovery] = await Promise.all(
        ["rect.held", fault.result === "not_recovered" ? "rect.bad" : "rect.good"].map((it) =>
          article.locator(it).evaluate((bar) => ["x", "width"].map((name) => parseFloat(bar.getAttribute(name) ?? ""))),
        ),
      );
      assert.ok(Math.abs(held[0] + held[1] - recovery[0]) < 0.4, "recovery starts where the fault ends");
      /** @type {number[]} */
      const times = fault.timeline.map((/** @type {any} */ it) => it.at_ms);
      const injected = fault.timeline.find((/** @type {any} */ it) => it.event === "injected").at_ms;
      const share = (injected - Math.min(...times)) / Math.max(10, Math.max(...times) - Math.min(...times));
      assert.ok(Math.abs(held[0] - 100 * share) < 2.1, `injected at ${held[0]}% and not at ${100 * share}%`);
      assert.ok((await article.locator("rect.mark").count()) >= 2);
      const received = await article.locator(".log .received td:last-child").allTextContents();
      const logged = fault.log.filter((/** @type {any} */ it) => it.kind === "received").map((/** @type {any} */ it) => it.text);
      assert.equal(received.join(""), logged.join("").replaceAll("\n", "\\n"));
    }
  }));

test("a point of a sweep leads to its fault", () =>
  visit(browser, pageOf(folder), async (page) => {
    await page.locator(".sweep .bad a").first().click();
    assert.ok(await page.locator(".fault:target .log").isVisible());
    assert.match(await page.locator(".fault:target .failure").innerText(), /^FAULT_RECOVERY_FAILED/);
  }));

test("a narrow page does not scroll sideways", () => visit(browser, pageOf(folder), fitsNarrow, NARROW));

test("a bench that was not restored comes before all else", () => {
  editJson(folder, "evidence.json", (evidence) => (evidence.bench.status = "not_restored"));
  glitchwright("report", folder);
  return visit(browser, pageOf(folder), async (page) => assert.match(await page.locator("h1.bad").innerText(), /^The bench was not restored/));
});
