// Loaded into every Node process. Jest and Vitest take reporters only as arguments, and the
// command that starts them may be deep inside a script.
const { join } = require("node:path");

const program = process.argv[1] ?? "";
const report = join(__dirname, "..", `jest-${process.pid}.json`);
const insideATest = process.env.JEST_WORKER_ID || process.env.VITEST;

function add(...options) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...options);
}

if (!insideATest && /\/(\.bin\/jest|jest(-cli)?\/bin\/jest\.js)$/.test(program)) {
  add("--json", `--outputFile=${report}`);
} else if (!insideATest && /\/(\.bin\/vitest|vitest\/vitest\.mjs)$/.test(program)) {
  add("--reporter=default", "--reporter=json", `--outputFile.json=${report}`);
}
