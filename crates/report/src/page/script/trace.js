// The golden run: the instruction at each tick, and the calls that are under way.

import { firstAbove } from "./outcomes.js";

/** @import { Instruction } from "./payload.js" */

/**
 * The calls at one depth, in the order of time.
 * @typedef {{ starts: number[], ends: number[], names: string[] }} Level
 */

const MOST_DEPTH = 24;

export class Trace {
  /**
   * @param {Uint32Array} pairs An index into `code`, and how many entries run from there.
   * @param {Instruction[]} code
   */
  constructor(pairs, code) {
    this.pairs = pairs;
    this.code = code;
    this.ends = new Uint32Array(pairs.length / 2);
    for (let at = 0, end = 0; at < this.ends.length; at++) this.ends[at] = end += pairs[2 * at + 1];
    this.levels = inferCalls(pairs, code);
  }

  /**
   * @param {number} tick
   * @returns {Instruction | undefined}
   */
  at(tick) {
    const at = firstAbove(this.ends, tick);
    if (tick < 0 || at === this.ends.length) return undefined;
    return this.code[this.pairs[2 * at] + this.pairs[2 * at + 1] - (this.ends[at] - tick)];
  }
}

/**
 * The trace has no stack, so this goes by where a function is entered: one that is under way is
 * returned to, another one's start is a call, and anything else, such as a task switch, a jump.
 * @param {Uint32Array} pairs
 * @param {Instruction[]} code
 */
function inferCalls(pairs, code) {
  const names = code.map((it) => it.function ?? "(no symbol)");
  const inlined = code.map((it) => it.inlined && `${it.inlined} (inlined)`);
  const firstOfNext = new Uint32Array(code.length);
  for (let at = code.length - 1; at >= 0; at--) {
    const isSame = names[at] === names[at + 1] && inlined[at] === inlined[at + 1];
    firstOfNext[at] = isSame ? firstOfNext[at + 1] : at + 1;
  }
  /** @type {Level[]} */
  const levels = [];
  /** @type {string[]} */
  const stack = [];
  let tick = 0;
  const leaveTo = (/** @type {number} */ depth) => {
    for (; stack.length > depth; stack.pop()) levels[stack.length - 1].ends.push(tick);
  };
  const push = (/** @type {string} */ name) => {
    const level = (levels[stack.length] ??= { starts: [], ends: [], names: [] });
    level.starts.push(tick);
    level.names.push(name);
    stack.push(name);
  };
  /** That of the running function. What was inlined in it comes one deeper. */
  let depth = 0;
  const enter = (/** @type {number} */ index) => {
    const known = stack.lastIndexOf(names[index]);
    if (known < 0) {
      if (code[index].offset !== 0 || stack.length >= MOST_DEPTH) leaveTo(depth);
      push(names[index]);
    }
    depth = known < 0 ? stack.length - 1 : known;
    const inner = inlined[index];
    leaveTo(depth + (stack[depth + 1] === inner ? 2 : 1));
    if (inner && stack.length === depth + 1) push(inner);
  };
  for (let at = 0; at < pairs.length; at += 2) {
    const end = Math.min(pairs[at] + pairs[at + 1], code.length);
    for (let index = pairs[at]; index < end; index = firstOfNext[index]) {
      enter(index);
      tick += Math.min(firstOfNext[index], end) - index;
    }
  }
  leaveTo(0);
  return levels;
}

/**
 * Such as `check+0x20`.
 * @param {Instruction} instruction
 */
export function label({ function: name, offset, address }) {
  return name === null ? address : name + (offset ? `+0x${offset.toString(16)}` : "");
}
