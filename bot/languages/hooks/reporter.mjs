// A node:test reporter that writes one JSON line for each test. The built-in ones leave out the
// file, and can't tell a file that didn't load from a test that failed.
import { relative, resolve } from "node:path";
import { inspect } from "node:util";
import shared from "./shared.cjs";

const UNLOADABLE = /Cannot find (module|package)|SyntaxError|ERR_MODULE_NOT_FOUND/;

// Without `--test`, the tests run in this very process.
if (!process.execArgv.includes("--test")) shared.restoreVariables();

// A test may throw anything, and an error that came from another process may have no prototype.
function describe(thrown = "") {
  return thrown?.message ? `${thrown.name}: ${thrown.message}` : thrown && inspect(thrown);
}

export default async function* (events) {
  const root = process.cwd();
  const titles = [];
  const stderr = new Map();
  for await (const { type, data } of events) {
    const file = resolve(data?.file?.replace(/^file:\/\//, "") ?? "");
    if (type === "test:stderr") stderr.set(file, (stderr.get(file) ?? "") + data.message);
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;

    const error = data.details?.error;
    const onlyGroups = data.details?.type === "suite" || error?.failureType === "subtestsFailed";
    const wholeFile = data.nesting === 0 && resolve(data.name) === file;
    const message = (wholeFile && stderr.get(file)) || describe(error?.cause ?? error) || "";
    let state = type === "test:pass" ? "passed" : "failed";
    if (data.skip || data.todo) state = "skipped";
    if (wholeFile && error && UNLOADABLE.test(message)) state = "error";
    // A group is judged by its tests, unless it failed by itself.
    if (onlyGroups && (!error || error.failureType === "subtestsFailed")) continue;

    const path = wholeFile ? [] : [...titles.slice(0, data.nesting), data.name];
    shared.record([relative(root, file), ...path], state, message);
  }
}
