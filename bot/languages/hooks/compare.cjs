// Calls a function's old and new versions on the tests' inputs, and on inputs close to those.
const { appendFileSync } = require("node:fs");
const { join } = require("node:path");
const { inspect } = require("node:util");

const [MOST_INPUTS, MOST_VARIED] = [200, 6];
const seen = new Set();
const varied = { true: 0, false: 0 };
let isBusy = false;

const show = (value) => inspect(value, { depth: 5, breakLength: Infinity, sorted: true });
const isRecord = (value) => !Object.getPrototypeOf(Object.getPrototypeOf(value) ?? {});

function isPlain(value, depth = 0) {
  if (value === null || typeof value !== "object") return typeof value !== "function";
  if (depth > 5 || !(Array.isArray(value) || isRecord(value))) return false;
  return Object.values(value).every((each) => isPlain(each, depth + 1));
}

function isEdge(value) {
  if (typeof value === "string") return !value.trim();
  if (typeof value === "number") return !(value > 0);
  return value == null || (typeof value === "object" && !Object.keys(value).length);
}

function neighbours(value) {
  if (typeof value === "number" && Math.abs(value) < 1e6)
    return [value + 1, value - 1, value * 2 + 1, value * 10 + 3, 1, 2];
  if (!value?.length || !value.slice) return [];
  const parts = [value.slice(0, 1), value.slice(0, 2), value.slice(1), value.concat(value)];
  if (typeof value === "string") return [value.toUpperCase(), value.slice(0, -1), ...parts];
  const firsts = neighbours(value[0]).map((first) => [first, ...value.slice(1)]);
  return [...parts, [...value].reverse(), ...firsts.slice(0, 3)];
}

function outcome(version, args) {
  const copy = structuredClone(args);
  const before = show(copy);
  try {
    let result = version(...copy);
    if (typeof result === "number") result = Number(result.toPrecision(9)) + 0;
    return { text: show(result), changed_input: show(copy) !== before };
  } catch (error) {
    return { text: String(error?.name), raised: true };
  }
}

function compare(name, args, versions, is_from_test) {
  const [old, now, again] = [...versions, versions[0]].map((version) => outcome(version, args));
  const input = args.map(show).join(", ");
  const call = { function: name, input, is_from_test, edges: args.map(isEdge), old, new: now };
  // Or else it is random, or keeps state.
  if (show(old) === show(again))
    appendFileSync(join(__dirname, "..", "compared"), JSON.stringify(call) + "\n");
  return show(old) !== show(now);
}

module.exports = (name, args, ...versions) => {
  if (isBusy || seen.size >= MOST_INPUTS || !isPlain(args) || seen.has(name + show(args))) return;
  seen.add(name + show(args));
  isBusy = true;
  try {
    if (++varied[compare(name, args, versions, true)] > MOST_VARIED) return;
    args.forEach((value, n) => {
      for (const other of neighbours(value))
        compare(name, args.map((each, m) => (m === n ? other : each)), versions, false);
    });
  } finally {
    isBusy = false;
  }
};
