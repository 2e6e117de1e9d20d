// Loaded into every Node process. Most runners take reporters only as arguments, and the command
// that starts them may be deep inside a script. Coverage thresholds are switched off here too.
const { EventEmitter } = require("node:events");
const { join, relative } = require("node:path");
const { record, restoreVariables, selectedFiles } = require("./shared.cjs");

const report = join(__dirname, "..", `jest-${process.pid}.json`);

function add(...options) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...options);
}

function drop(option) {
  process.argv = process.argv.filter((argument) => !option.test(argument));
}

function isSelected(path) {
  const files = selectedFiles();
  return !files.length || !path || files.some((file) => path.endsWith(`/${file.replace(/^(\.\.\/)+/, "")}`));
}

// Names the selected files first, where no option can take them for its values.
function selectFiles() {
  process.argv.splice(process.argv[2] === "run" ? 3 : 2, 0, ...selectedFiles());
}

function listenToMocha(runner) {
  for (const kind of ["suites", "tests"])
    runner.suite[kind] = runner.suite[kind].filter((each) => isSelected(each.file));
  const root = process.cwd();
  const path = (test) => [test.file && relative(root, test.file), ...test.titlePath()];
  runner.on("pass", (test) => record(path(test), "passed"));
  runner.on("pending", (test) => record(path(test), "skipped"));
  runner.on("fail", (test, error) => {
    // A hook that fails before a test is that test's failure.
    record(path(test.ctx?.currentTest ?? test), "failed", String(error?.message ?? error));
  });
}

// Mocha has one reporter, which is the repository's to choose, so its runner is overheard.
function mocha() {
  const { emit } = EventEmitter.prototype;
  EventEmitter.prototype.emit = function (event, ...details) {
    if (event === "start" && this.suite?.root) {
      EventEmitter.prototype.emit = emit;
      restoreVariables();
      listenToMocha(this);
    }
    return emit.call(this, event, ...details);
  };
}

function withoutThresholds() {
  if (process.argv[2] === "check-coverage") process.exit(0);
  drop(/^--(check-coverage(=.*)?|100)$/);
  process.argv.splice(process.argv[2] === "report" ? 3 : 2, 0, "--check-coverage=false");
}

const HOOKS = {
  mocha,
  _mocha: mocha,
  nyc: withoutThresholds,
  c8: withoutThresholds,
  jest() {
    selectFiles();
    drop(/^--coverageThreshold=/);
    add("--json", `--outputFile=${report}`, "--coverageThreshold={}");
    restoreVariables();
  },
  vitest() {
    selectFiles();
    drop(/^--coverage(\.enabled)?(=true)?$/);
    add("--reporter=default", "--reporter=json", `--outputFile.json=${report}`);
    add("--coverage.enabled=false");
    restoreVariables();
  },
  ava() {
    add("--tap");
    restoreVariables();
  },
  jasmine() {
    add(`--helper=${join(__dirname, "jasmine.cjs")}`);
    restoreVariables();
  },
  tap() {
    selectFiles();
    drop(/^(--reporter=|-R)\w+$/);
    process.env.TAP_REPORTER = "tap";
    process.env.TAP_ALLOW_INCOMPLETE_COVERAGE = process.env.TAP_ALLOW_EMPTY_COVERAGE = "1";
  },
  tape: restoreVariables,
  uvu: restoreVariables,
};

const PROGRAM = /\/node_modules\/(?:\.bin\/(\w+)$|(\w+)(?:-cli)?\/(?:bin\/|\2\.mjs$|lib\/cli\/|entrypoints\/cli))/;
const [, link, folder] = PROGRAM.exec(process.argv[1] ?? "") ?? [];

if (process.env.NODE_TEST_CONTEXT || process.env.TAP_CHILD_ID) {
  if (process.env.NODE_TEST_CONTEXT && !isSelected(process.argv[1])) process.exit(0);
  restoreVariables();
} else if (Object.keys(HOOKS).includes(link ?? folder)) HOOKS[link ?? folder]();
