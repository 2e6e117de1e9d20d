// A Jasmine helper that writes one JSON line for each test.
const { record } = require("./shared.cjs");

const STATES = { passed: "passed", failed: "failed" };
const messages = (result) => result.failedExpectations.map((each) => each.message).join("\n");

jasmine.getEnv().addReporter({
  specDone: (spec) =>
    record(["jasmine", spec.fullName], STATES[spec.status] ?? "skipped", messages(spec)),
  suiteDone: (suite) =>
    suite.status === "failed" && record(["jasmine", suite.fullName], "failed", messages(suite)),
});
