// Shows the section that the selectors or the address name, and brings its maps to life.

import { fill, html, part, parts } from "./dom.js";
import { HeatMap } from "./heat-map.js";
import { inspect, pickOfCell } from "./inspector.js";
import { Row, isExploitable } from "./outcomes.js";
import { drawPairs } from "./pair-map.js";
import { loadPayload } from "./payload.js";
import { Trace } from "./trace.js";

/** @typedef {Awaited<ReturnType<typeof loadRun>>} Run */

const SELECTORS = ["cpu", "build", "vector"];
const OVERVIEW_COLUMNS = 400;
const sections = parts(document, ".view");
/** @type {Map<HTMLElement, Promise<() => void>>} Each section's way to fit a new width. */
const opened = new Map();

/** @param {HTMLElement} section */
async function loadRun(section) {
  const { facts, code, ...packed } = await loadPayload(section);
  const rows = facts.models.map((_, row) => new Row(packed.rows[row] ?? "", facts.grain, facts.ticks));
  const span = Math.ceil(facts.ticks / OVERVIEW_COLUMNS);
  const starts = Array.from({ length: Math.ceil(facts.ticks / span) }, (_, it) => it * span);
  return {
    facts,
    code,
    rows,
    trace: new Trace(packed.trace, code.code),
    instructions: new Map([...code.otherCode, ...code.code].map((it) => [it.address, it])),
    weakTicks: starts.filter((start) => rows.some((row) => isExploitable(row.survey(start, start + span).outcome))),
  };
}

/** @param {HTMLElement} section */
async function enliven(section) {
  const run = await loadRun(section);
  const inspector = part(section, ".inspector");
  const map = new HeatMap(part(section, ".heat"), run, (cell) => {
    map.select(cell);
    inspect(inspector, run, pickOfCell(run, cell));
  });
  const showFinding = (/** @type {HTMLElement} */ finding) => {
    const { faults = "", row = "0", result = "" } = finding.dataset;
    const tick = parseInt(faults.split("@")[1]);
    map.select({ row: Number(row), tick });
    inspect(inspector, run, { tick, faults, title: faults, outcome: result });
  };
  const findings = parts(section, ".findings > li");
  for (const finding of findings) {
    for (const button of parts(finding, ".show")) {
      button.addEventListener("click", () => {
        showFinding(finding);
        section.scrollIntoView();
      });
    }
  }
  if (findings.length > 0) showFinding(findings[0]);

  let width = 0;
  const fit = () => {
    if (section.hidden || section.clientWidth === width) return;
    width = section.clientWidth;
    map.redraw();
    for (const frame of parts(section, ".pair-map")) drawPairs(frame, run);
  };
  fit();
  section.classList.add("drawn");
  return fit;
}

/** @param {string} name */
const selector = (name) => /** @type {HTMLSelectElement} */ (part(document, `#${name}`));

/**
 * Each selector offers what exists for the choices to its left.
 * @param {HTMLElement} shown
 */
function display(shown) {
  for (const section of sections) section.hidden = section !== shown;
  let offered = sections;
  for (const name of SELECTORS) {
    const values = [...new Set(offered.map((it) => it.dataset[name] ?? ""))];
    selector(name).replaceChildren(...values.map((it) => new Option(it, it, false, it === shown.dataset[name])));
    offered = offered.filter((it) => it.dataset[name] === shown.dataset[name]);
  }
  const fitting = opened.get(shown) ?? enliven(shown);
  opened.set(shown, fitting);
  fitting.then(
    (fit) => fit(),
    (error) => {
      fill(part(shown, ".heat"), html("p.caution", `The map cannot be drawn: ${error}`));
      reportError(error);
    },
  );
}

/**
 * Keeps as many of the other choices as exist with the one that changed.
 * @param {string} changed
 */
function choose(changed) {
  let fitting = sections;
  for (const name of [changed, ...SELECTORS]) {
    const narrower = fitting.filter((it) => it.dataset[name] === selector(name).value);
    if (narrower.length > 0) fitting = narrower;
  }
  history.replaceState(null, "", `#${fitting[0].id}`);
  display(fitting[0]);
}

const addressed = () => sections.find((it) => `#${it.id}` === location.hash);

for (const name of SELECTORS) selector(name).addEventListener("change", () => choose(name));
addEventListener("hashchange", () => {
  const section = addressed();
  if (!section) return;
  display(section);
  section.scrollIntoView();
});
addEventListener("resize", () => opened.forEach((fitting) => fitting.then((fit) => fit())));

const initial = addressed() ?? sections.find((it) => !it.hidden);
if (initial) display(initial);
