// What runs along a map: round ticks, and the names of functions.

import { count, svg } from "./dom.js";
import { firstAbove } from "./outcomes.js";

/** @import { Level } from "./trace.js" */

export const LEVEL_HEIGHT = 17;
/** A generous width for a character of the labels. */
export const CHARACTER = 6.7;

/** Places the ticks from `start` up to `end` between two coordinates. */
export class Scale {
  /**
   * @param {number} start
   * @param {number} end
   * @param {number} from
   * @param {number} to
   */
  constructor(start, end, from, to) {
    this.start = start;
    this.end = end;
    this.from = from;
    this.perTick = (to - from) / (end - start);
  }

  /** @param {number} tick */
  place(tick) {
    return this.from + (Math.max(this.start, Math.min(tick, this.end)) - this.start) * this.perTick;
  }

  /** @param {number} place */
  tick(place) {
    return this.start + Math.floor((place - this.from) / this.perTick);
  }

  /**
   * @param {number} room What a label needs.
   * @returns {[place: number, label: string][]}
   */
  marks(room = count(this.end).length * CHARACTER + 40) {
    const least = Math.max(1, room / Math.abs(this.perTick));
    const power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5].map((it) => it * power).find((it) => it >= least) ?? 10 * power;
    const first = Math.ceil(this.start / step);
    const ticks = Array.from({ length: Math.ceil(this.end / step) - first }, (_, it) => (first + it) * step);
    return ticks.map((tick) => [this.place(tick + 0.5), count(tick)]);
  }
}

/**
 * @param {Scale} scale
 * @param {number} y
 */
export function tickAxis(scale, y) {
  const right = scale.place(scale.end);
  const marks = scale.marks().flatMap(([x, label]) => [
    svg("path", { class: "rule", d: `M${x} ${y}v4` }),
    x + (label.length * CHARACTER) / 2 < right && svg("text", { x, y: y + 15, "text-anchor": "middle" }, label),
  ]);
  return svg("g", {}, ...marks);
}

/**
 * The calls that are wide enough to see, with callees below their callers. Callers that span the
 * whole scale give way first if there are more than `most` levels.
 * @param {Level[]} levels
 * @param {Scale} scale
 * @param {number} y
 * @param {number} most
 */
export function functionAxis(levels, scale, y, most) {
  const visible = levels.map((level) => visibleCalls(level, scale)).filter((calls) => calls.length > 0);
  const spanning = visible.filter(([call]) => call.start <= scale.start && call.end >= scale.end).length;
  const first = Math.max(0, Math.min(spanning - 1, visible.length - most));
  const calls = visible.slice(first, first + most).flatMap((calls, depth) =>
    calls.map(({ start, end, name }) => {
      const [x, top] = [scale.place(start), y + depth * LEVEL_HEIGHT];
      const width = scale.place(end) - x - 1;
      const room = Math.floor((width - 5) / CHARACTER);
      const bare = name.length > room ? name.replace(" (inlined)", "") : name;
      const label = bare.length > room ? `${bare.slice(0, room - 1)}…` : bare;
      return svg(
        "g",
        { class: "call", "data-start": start, "data-end": end },
        svg("title", {}, name),
        svg("rect", { x, y: top, width, height: LEVEL_HEIGHT - 1 }),
        room >= Math.min(4, name.length) && svg("text", { x: x + 4, y: top + 12 }, label),
      );
    }),
  );
  return svg("g", {}, ...calls);
}

/**
 * @param {Level} level
 * @param {Scale} scale
 */
function visibleCalls({ starts, ends, names }, scale) {
  const least = 3 / scale.perTick;
  /** @type {{ start: number, end: number, name: string }[]} */
  const calls = [];
  for (let at = firstAbove(ends, scale.start); at < ends.length && starts[at] < scale.end; at++) {
    const ticks = Math.min(ends[at], scale.end) - Math.max(starts[at], scale.start);
    const last = calls.at(-1);
    // Calls of one function with no visible gap between them read better as one.
    if (last?.name === names[at] && ticks < 8 * least && starts[at] - last.end < least / 2) last.end = ends[at];
    else if (ticks >= least) calls.push({ start: starts[at], end: ends[at], name: names[at] });
  }
  return calls;
}
