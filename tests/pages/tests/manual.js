// Runs each command of docs/reports.md.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, symlinkSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { ROOT, SCRATCH, glitchwright, serve } from "../command.js";

const manual = readFileSync(path.join(ROOT, "docs/reports.md"), "utf8");
const lines = [...manual.matchAll(/```sh\n([^`]*)\n```/g)].flatMap((block) => block[1].split("\n"));
symlinkSync(path.join(ROOT, "tests"), path.join(SCRATCH, "tests"));

/**
 * What a task of `cargo xtask` comes down to, once it has installed and built what it needs.
 * @param {string} name
 * @param {string[]} args
 */
const script = (name, ...args) =>
  execFileSync(process.execPath, [path.join(ROOT, "tests/pages", name), ...args], { cwd: SCRATCH, encoding: "utf8" });

/** @type {Record<string, (args: string[]) => unknown>} */
const CHECKS = {
  run(args) {
    // The 191 million pairs would take minutes in a debug build.
    const part = args.includes("results/pairs") ? ["--shard", "1/2000"] : [];
    assert.match(glitchwright("run", ...args, ...part), /The report is results\/\w+\/evidence\.html/);
  },
  report: (args) => assert.match(glitchwright("report", ...args), /Wrote .*evidence\.html/),
  async dashboard(args) {
    const { url, stop } = await serve("dashboard", ...args);
    assert.match(await fetch(url).then((it) => it.text()).finally(stop), /<h1>1 run<\/h1>/);
  },
  "page-speed": (args) => assert.match(script("speed.js", ...args), /\| pairs \| [\d.]+ MB \| [\d.]+ s/),
  picture() {
    script("picture.js", "picture.png");
    assert.equal(readFileSync(path.join(SCRATCH, "picture.png"), "latin1").slice(1, 4), "PNG");
  },
};

test("the manual shows every command that is checked here", () => {
  assert.deepEqual(Object.keys(CHECKS).filter((name) => !lines.some((line) => line.includes(` ${name} `))), []);
});

for (const line of lines) {
  const [name, ...args] = line.replace(/^(glitchwright|cargo xtask) | *#.*/g, "").split(" ");
  test(line, async () => void (await CHECKS[name](args)));
}
