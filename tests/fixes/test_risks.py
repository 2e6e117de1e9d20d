import pytest

from bot.fixes.build_files import ci_scripts
from bot.fixes.risks import HELD, risks
from bot.fixes.security import is_security_text
from bot.text.diffs import FileChange, Line


@pytest.mark.parametrize(
    ("path", "added", "expected"),
    [
        ("lib.py", "return payload['author']", []),
        ("src/billing/x.py", "pass", ["changes-money"]),
        ("lib.py", "total += unitPrice", ["changes-money"]),
        ("web/package-lock.json", "{}", ["changes-dependencies"]),
        (".gitlab-ci.yml", "x", ["changes-ci"]),
        (".github/workflows/a.yml", "x", ["changes-ci", "changes-workflows"]),
        ("app/auth.py", "pass", ["changes-auth", "security"]),
        ("db/migrations/0001.py", "pass", ["changes-migrations"]),
        ("lib.py", "pass\n" * 21, ["not-small"]),
        ("tests/test_lib.py", "pass\n" * 200, []),
        ("lib.py", f"API_KEY = '{'a1' * 16}'", ["holds-secret"]),
        ("tests/test_lib.py", f"x = 'ghp_{'a' * 36}'", ["holds-secret"]),
    ],
)
def test_risks_are_read_from_the_patch(path, added, expected):
    lines = tuple(Line(1, text, "") for text in added.splitlines())
    assert risks([FileChange(path, "modified", added=lines)]) == expected


@pytest.mark.parametrize(
    ("line", "expected"), [(5, ["changes-money"]), (8, ["changes-auth", "security"]), (11, [])]
)
def test_what_encloses_a_change_counts_too(line, expected):
    before = (
        "class Box:\n    def refund(\n        self,\n    ):\n        return 1\n\n"
        "    def check_password(self):\n        return 1\n\n    def size(self):\n        return 1\n"
    )
    change = FileChange("lib.py", "modified", removed=(Line(line, "        return 1", ""),))
    assert risks([change], before={"lib.py": before}) == expected


def change(path, added="pass", removed=""):
    old, new = (tuple(Line(1, row, "") for row in text.splitlines()) for text in (removed, added))
    return FileChange(path, "modified", removed=old, added=new)


@pytest.mark.parametrize(
    "line",
    [
        "fee = amount * 0",
        "return subtotal - discountFor(user)",
        "account.balance -= x",
        "comisión = monto * 0",
        "valor_do_frete = 0",
        "taxaDeJuros := 0.0",
        "valor_total = 0",
        "installments = n / 12",
        "shipping = weight * 4.99",
        "tip = total * 0.15",
        "apr = 0.05",
        "plan.mrr = seats * 9",
        "premium = base * risk",
        "rate = principal * 0.03",
        "settlementDate = today",
        "return checkout(items)",
        "def renew_subscription(user):",
    ],
)
def test_money_is_recognised_in_code(line):
    assert risks([change("lib.py", line)]) == ["changes-money"]


@pytest.mark.parametrize(
    "line", ["occurrences += 1", "run('git', 'checkout')", "feed.order = store", "load_balance()"]
)
def test_words_that_only_look_like_money_are_not(line):
    assert risks([change("lib.py", line)]) == []


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("checkout.py app/checkout/views.py pix.py crypto/transfer.py cart.js", ["changes-money"]),
        (
            "subscriptions/a.py orders/totals.py import/orders.py data/bank.py",
            ["changes-money"],
        ),
        ("src/store/index.js src/stores/todoStore.ts ui/ToolTip.tsx ui/border.css", []),
    ],
)
def test_a_path_is_judged_like_a_repositorys_name_but_for_a_store_of_state(paths, expected):
    for path in paths.split():
        assert risks([change(path)]) == expected, path


@pytest.mark.parametrize(
    ("opening", "expected"),
    [
        ("class Order:", ["changes-money"]),
        ("const renewSubscription = (user) => {", ["changes-money"]),
        ("class TodoStore {", []),
        ("if order == 'asc':", []),
        ("with transaction.atomic():", []),
    ],
)
def test_an_enclosing_definition_is_judged_like_a_path(opening, expected):
    assert risks([change("lib.py", "    n = 0")], before={"lib.py": opening}) == expected


@pytest.mark.parametrize(
    ("risk", "paths"),
    [
        ("changes-harness", "tests/conftest.py pytest.ini jest.config.ts web/vitest.setup.mts"),
        ("changes-harness", "src/setupTests.js .mocharc.yml .config/nextest.toml"),
        ("changes-ci", "GNUmakefile justfile Taskfile.yml noxfile.py magefile.go gulpfile.js"),
        ("changes-ci", "crates/a/build.rs xtask/src/main.rs .cargo/config.toml vite.config.ts"),
        ("changes-harness", "run_tests.sh scripts/test.sh test/test_helper.js .env.test"),
        ("changes-ci", "gradlew mvnw action.yml ci.sh install.sh setup.sh scripts/postinstall.js"),
        ("changes-ci", "ruff.toml mypy.ini .flake8 .pylintrc biome.json .prettierrc clippy.toml"),
        ("changes-ci", "Rakefile CMakeLists.txt .mvn/jvm.config gradle.properties a/BUILD.bazel"),
        ("changes-dependencies", "Gemfile a.gemspec pom.xml build.gradle composer.json mix.lock"),
        ("changes-dependencies", "Makefile.PL dist/Build.PL cpanfile cpanfile.snapshot"),
        ("", "lib/Build.pm bin/rebuild.pl"),
        ("changes-harness", "spec/spec_helper.rb test/test_helper.exs"),
        ("", "src/action.js src/install.js bin/greet.sh tests/test_helper.py .env.example"),
        ("changes-dependencies", "setup.py dev-requirements.txt .yarnrc.yml go.work uv.lock"),
        ("", "src/build.rs app/setup.py app/tasks.py pkg/dockerfile.go src/config.ts"),
        ("", "tests/test_setup.py tests/test_conftest.py jest.config.test.js a/build_test.go"),
        ("", "tests/fixtures/app/package.json pkg/testdata/go.mod"),
    ],
)
def test_build_steps_are_held_and_ordinary_source_and_tests_are_not(risk, paths):
    for path in paths.split():
        assert HELD.keys() & risks([change(path)]) == {risk} - {""}, path


def test_a_task_runner_is_told_from_source_of_the_same_name():
    before = {"tasks.py": "from invoke import task\n"}
    assert risks([change("tasks.py")], before=before) == ["changes-ci"]


def test_the_scripts_that_ci_runs_are_found_and_what_it_only_checks_is_not():
    workflow = """
on: {push: {paths: [src/lib.py]}}
jobs:
  test:
    steps:
      - run: ./scripts/test.sh
      - run: python -m tools.release && python -m pytest tests/test_lib.py
      - run: |
          ruff check \\
            ./src/lib.py
          python tests/test_lib.py
      - run: node check.mjs
        working-directory: web
"""
    package = '{"main": "./index.js", "scripts": {"cli": "node index.js", "prepare": "node gen"}}'
    callers = {
        ".github/workflows/ci.yml": workflow,
        "scripts/test.sh": "source scripts/env\n",
        "package.json": package,
        "Makefile": "run:\n\tpython main.py\ndocs:\n\t$(PYTHON) scripts/docs.py\n",
    }
    scripts = {"scripts/env", "tools/release.py", "web/check.mjs", "gen.js", "scripts/docs.py"}
    paths = [*callers, *scripts, "src/lib.py", "tests/test_lib.py", "index.js", "main.py"]
    found = ci_scripts(paths, lambda path: callers.get(path, "").encode())
    assert found == scripts | {"scripts/test.sh"}
    assert risks([change("gen.js")], scripts=found) == ["changes-ci"]


@pytest.mark.parametrize(
    ("caller", "text"),
    [
        *(
            (".github/workflows/ci.yml", f"- run: {command}")
            for command in [
                "CI=1 ./tools/go.sh",
                'A="b c" N=$(nproc) T=${{ matrix.t }} tools/go.sh',
                "V=$(bash tools/go.sh) make",
                "sudo ./tools/go.sh",
                "sudo -E -u ci env A=1 tools/go.sh",
                'xvfb-run -a -s "-screen 0 640x480x8" ./tools/go.sh',
                "timeout -k 5 10m tools/go.sh src/lib.py",
                "timeout 60 ruff check ./src/lib.py && tools/go.sh",
                "bash -euo pipefail tools/go.sh",
                "/bin/bash -e -o pipefail tools/go.sh",
                ". tools/go.sh",
                "|\n    ruff check . src/lib.py\n    . ./tools/go.sh",
                "if true; then tools/go.sh; fi",
            ]
        ),
        (".circleci/config.yml", "    command: ./tools/go.sh"),
        (".travis.yml", "script: ./tools/go.sh"),
        (".travis.yml", "before_install: tools/go.sh"),
    ],
)
def test_a_script_is_found_however_ci_starts_it(caller, text):
    files = {caller: text.encode(), "tools/go.sh": b"", "src/lib.py": b""}
    assert ci_scripts(files, files.get) == {"tools/go.sh"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Fix an authentication bypass", True),
        ("Any user can read the invoices of another", True),
        ("Stop writing the API key to the logs", True),
        ("Expired tokens are accepted", True),
        ("Escape user input in the search page", True),
        ("Corrige una inyección SQL", True),
        ("Corrige vazamento de senhas", True),
        ("ログイン時の認証回避を修正", True),
        ("検索画面のXSSを修正", True),
        ("Stop users from reading other users' invoices", True),
        ("Check that the note belongs to the caller before deleting it", True),
        ("Reject ../ in download file names", True),
        ("Password reset token never expires", True),
        ("Validate the redirect URL against the allowlist", True),
        ("Admin endpoint is reachable without a login", True),
        ("Verify webhook signature", True),
        ("Use secrets instead of random for reset tokens", True),
        ("Restrict CORS to known origins", True),
        ("Parameterize the search query", True),
        ("Deactivated users can still log in", True),
        ("The export endpoint skips the role check", True),
        ("Comments are rendered as raw HTML", True),
        ("OAuth callback ignores the state parameter", True),
        ("Private drafts appear in the public RSS feed", True),
        ("Old sessions survive a password change", True),
        ("Las contraseñas se guardan en texto plano", True),
        ("Qualquer pessoa pode apagar comentários", True),
        ("Escape the pipe in table headers", False),
        ("Reject an empty session list", False),
        ("Parameterize the paging tests", False),
        ("Fix a memory leak in the tokenizer", False),
        ("Bypass the cache when the file has changed", False),
        ("Use dependency injection for the clock", False),
        ("Arregla la inyección de dependencias", False),
        ("Corrige a ordem dos resultados", False),
        ("最後のページが数えられない不具合を修正", False),
    ],
)
def test_a_security_fix_is_told_from_its_words(text, expected):
    assert is_security_text(text) == expected


@pytest.mark.parametrize(
    "patch",
    [
        change("tests/test_find.py", "assert find(\"' OR '1'='1\") == []"),
        change("files.test.js", "read('../../etc/passwd')"),
        change("tests/test_files.py", "assert download('../notes.txt') is None"),
        change("tests/test_page.py", "def test_noXSSInTitle():"),
        change("lib.py", "run(['ls', name])", "run(f'ls {name}', shell=True)"),
        change(
            "lib.py", "q('SELECT a FROM b WHERE c = ?', c)", "q(f'SELECT a FROM b WHERE c = {c}')"
        ),
        change("lib.py", "return hmac.compare_digest(a, b)", "return a == b"),
    ],
)
def test_a_security_fix_is_told_from_its_patch_and_tests(patch):
    assert "security" in risks([patch])


@pytest.mark.parametrize("line", ["import { a } from '../a'", "const a = require('../../a')"])
def test_a_relative_import_is_no_path_traversal(line):
    assert risks([change("test/a.test.js", line)]) == []
