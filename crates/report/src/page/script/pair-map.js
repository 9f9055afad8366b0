// The exploitable pairs, by the tick of the first fault and that of the second.

import { CHARACTER, LEVEL_HEIGHT, Scale, functionAxis, tickAxis } from "./axes.js";
import { copyable, count, fill, html, part, plural, svg, tickRange } from "./dom.js";

/** @import { Run } from "./main.js" */

const PAIR_HEIGHT = 300;
const PAIR_TOP = 24;
const PAIR_LEVELS = 3;
const SHADES = 4;

/**
 * @param {HTMLElement} frame
 * @param {Run} run
 */
export function drawPairs(frame, { facts, trace }) {
  const { origin, end, steps, cells } = facts.pairs;
  const figure = part(frame, "figure");
  const last = Math.max(end, ...cells.map(([, y]) => origin + (y + 1) * steps[1]));
  const [width, left] = [Math.max(figure.clientWidth, 240), count(last).length * CHARACTER + 14];
  const bottom = PAIR_TOP + PAIR_HEIGHT;
  const [across, up] = [new Scale(origin, end, left, width), new Scale(origin, last, bottom, PAIR_TOP)];
  const most = Math.max(...cells.map(([, , runs]) => runs));
  const base = Math.max(2, Math.ceil((most + 1) ** (1 / SHADES)));
  const bounds = Array.from({ length: SHADES }, (_, shade) => base ** shade).filter((it) => it <= most);
  const shadeOf = (/** @type {number} */ runs) => `shade-${SHADES - bounds.filter((it) => it > runs).length}`;

  const marks = cells.map(([column, row, runs, example]) => {
    const [first, second] = [origin + column * steps[0], origin + row * steps[1]];
    const [x, y] = [across.place(first), up.place(second + steps[1])];
    const size = { width: Math.max(3, across.place(first + steps[0]) - x), height: Math.max(3, up.place(second) - y) };
    const where = `first fault at ${tickRange(first, Math.min(first + steps[0], end))}, second at ${tickRange(second, second + steps[1])}`;
    const mark = svg("rect", { class: `pair ${shadeOf(runs)}`, x, y, ...size }, svg("title", {}, `${plural(runs, "pair")}: ${where}`));
    mark.addEventListener("click", () => {
      fill(cursor, svg("rect", { class: "cursor", x: x - 2, y: y - 2, width: size.width + 4, height: size.height + 4 }));
      fill(part(frame, ".picked"), html("p", html("b", plural(runs, "pair")), `: ${where}. One of them:`), copyable(facts.replay + example));
    });
    return mark;
  });
  const cursor = svg("g", { class: "overlay" });
  const levels = Math.min(trace.levels.length, PAIR_LEVELS);
  const height = bottom + 38 + levels * LEVEL_HEIGHT;
  const legend = bounds.map((least, shade) => {
    const greatest = Math.min(most, (bounds[shade + 1] ?? Infinity) - 1);
    return html(`span.swatch.${shadeOf(least)}`, least < greatest ? `${count(least)} to ${count(greatest)}` : count(least));
  });
  fill(
    figure,
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Map of exploitable pairs" },
      svg("text", { y: 11 }, "↑ tick of the second fault"),
      // A second fault comes after the first, so only the part above the diagonal was searched.
      svg("path", { class: "searched", d: `M${left} ${bottom}L${width} ${up.place(end)}V${PAIR_TOP}H${left}z` }),
      ...up.marks(40).map(([y, label]) => svg("text", { x: left - 7, y: y + 4, "text-anchor": "end" }, label)),
      svg("path", { class: "rule", d: `M${left} ${bottom + 0.5}H${width}` }),
      ...marks,
      cursor,
      tickAxis(across, bottom),
      functionAxis(trace.levels, across, bottom + 21, levels),
      svg("text", { x: width, y: height - 3, "text-anchor": "end" }, "tick of the first fault →"),
    ),
    html("figcaption.note", "Exploitable pairs in a cell:", ...legend, " Click a cell for a command."),
  );
}
