// What the hooks for Node's runners share.
const { appendFileSync, readFileSync } = require("node:fs");
const { join } = require("node:path");

const ADDED = "COUNTERSIGN_ADDED_";

// The files of the selected tests. With none, every test runs.
exports.selectedFiles = () => {
  const names = readFileSync(join(__dirname, "only"), "utf8").split("\n");
  const files = [...new Set(names.map((name) => name.split("::")[0]))];
  return files.every((file) => /\.[cm]?[jt]sx?$/.test(file)) ? files : [];
};

// Writes one test's result. `path` is its file, its groups and its title.
exports.record = (path, state, message = "") => {
  const line = JSON.stringify({ name: path.filter(Boolean).join("::"), state, message });
  appendFileSync(join(__dirname, "..", "node.jsonl"), line + "\n");
};

// Takes our additions out of the variables, so that no process which a test starts is hooked.
exports.restoreVariables = () => {
  for (const [key, added] of Object.entries(process.env)) {
    if (!key.startsWith(ADDED)) continue;
    const name = key.slice(ADDED.length);
    const value = (process.env[name] ?? "").replace(added.trim(), "").trim();
    if (value) process.env[name] = value;
    else delete process.env[name];
    delete process.env[key];
  }
};
