"""Which commands are learnt from a repository's files."""

import json
from textwrap import dedent, indent

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.errors import InputError
from bot.hunter.recipes.plans import plan_projects
from bot.hunter.recipes.projects import folders_passed_over
from bot.hunter.recipes.recipes import recipe_id
from bot.languages import is_test
from bot.languages.project import Folder
from bot.settings.hunt import RepoHunt

PYTEST = {"tests/test_a.py": "def test_a(): pass"}
UNITTEST = {"tests/test_a.py": "import unittest\nclass A(unittest.TestCase):\n    def test_a(s): 1"}
PACKAGE = {"pyproject.toml": "[build-system]\n[project]\nname = 'shop'\n"}
POETRY = {"pyproject.toml": "[tool.poetry]\nname = 'Shop'\ndependencies.six = '*'"}
MANAGE = "os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'shop.settings')"
WORKFLOW = ".github/workflows/ci.yml"


def node(**scripts):
    package = {"name": "shop", "scripts": scripts, "devDependencies": {"jest": "*"}}
    return {"package.json": json.dumps(package), "a.test.js": "require('./dist/a')"}


def ci(steps, job="", name="test"):
    body = indent(dedent(job).strip(), "    ") + "\n    steps:\n" + indent(dedent(steps), "      ")
    return {WORKFLOW: f"on: [push]\njobs:\n  {name}:\n    runs-on: ubuntu-latest\n{body}\n"}


def first(plan):
    return plan.recipes[0].setup, plan.recipes[0].verify


@pytest.mark.parametrize(
    ("files", "setup", "verify"),
    [
        (PYTEST, "uv pip install pytest", "python -m pytest"),
        (UNITTEST, "", "python -m unittest discover -v -s tests"),
        (PYTEST | {"pyproject.toml": "["}, "uv pip install pytest", "python -m pytest"),
        (PYTEST | PACKAGE, "uv pip install -e .", "python -m pytest"),
        (PYTEST | PACKAGE | {"uv.lock": ""}, "uv sync --frozen", "python -m pytest"),
        (PYTEST | PACKAGE | {"poetry.lock": ""}, "poetry install", "python -m pytest"),
        (PYTEST | POETRY | {"shop.py": ""}, "poetry install", "python -m pytest"),
        (PYTEST | POETRY | {"app.py": ""}, "poetry install --no-root", "python -m pytest"),
        (PYTEST | {"Pipfile": ""}, "pipenv install --dev", "python -m pytest"),
        (
            PYTEST | {"pyproject.toml": "[dependency-groups]\ntest = ['six']\ndocs = ['x']"},
            "uv pip install --group=test",
            "python -m pytest",
        ),
        (
            {"requirements.txt": "django", "site/manage.py": MANAGE, "site/a/tests.py": ""},
            "uv pip install -r requirements.txt",
            "(cd site && python manage.py test)",
        ),
        (
            PYTEST | {"requirements.txt": "django", "manage.py": MANAGE},
            "uv pip install -r requirements.txt",
            "python -m pytest --ds=shop.settings",
        ),
        (
            PYTEST | {"requirements.txt": "six", ".env.example": "A=1"},
            "cp .env.example .env && uv pip install -r requirements.txt",
            "python -m pytest",
        ),
        (node(test="jest"), "npm install", "npm test"),
        (node(test="jest") | {"package-lock.json": ""}, "npm ci", "npm test"),
        (node(test="jest") | {"pnpm-lock.yaml": ""}, "pnpm install", "pnpm test"),
        (node(test="jest") | {"yarn.lock": ""}, "yarn install --frozen-lockfile", "yarn test"),
        (node(), "npm install", "jest"),
        ({"package.json": "[]"}, "", "node --test"),
        ({"go.mod": "require x v1"}, "go mod download", "go test ./..."),
        ({"go.mod": "module x"}, "", "go test ./..."),
        ({"Cargo.toml": "[workspace]"}, "cargo fetch", "cargo test --workspace"),
    ],
)
def test_a_manifest_gives_the_usual_commands(plan, files, setup, verify):
    assert first(plan(files)) == (setup, verify)


@pytest.mark.parametrize(
    ("scripts", "verify"),
    [
        ({"test": "eslint . && jest"}, "jest"),
        ({"test": "jest", "posttest": "npm run lint", "lint": "x"}, "jest"),
        ({"test": "run-s test:*", "test:types": "tsc", "test:a": "jest"}, "npm run test:a"),
        ({"pretest": "npm run build && xo", "build": "x", "test": "ava"}, "npm run build && ava"),
        ({"test": "jest --watchAll"}, "jest"),
        ({"test": "NODE_OPTIONS=--a jest"}, 'NODE_OPTIONS="$NODE_OPTIONS --a" jest'),
        ({"test": "jest", "build": "x", "prepare": "npm run build"}, "npm run build && npm test"),
        ({"test": "sh -c 'xo && ava'"}, "npm test"),
    ],
)
def test_a_test_script_keeps_its_build_and_loses_its_linters(plan, scripts, verify):
    assert first(plan(node(**scripts)))[1] == verify


def test_a_linter_that_is_left_out_is_named(plan):
    assert plan(node(test="eslint . && jest")).recipes[0].left_out == ("eslint .",)


def test_ci_gives_its_install_and_test_steps_and_nothing_else(plan):
    steps = """
        - run: |
            python -m pip install --upgrade pip tox
            if [ -f requirements.txt ]; then pip install -r requirements.txt; fi
            if [ -f missing.txt ]; then pip install -r missing.txt; fi
            pip install ".[test]"
            pip install --index-url https://${{ secrets.LOGIN }}@index.example private
        - run: ruff check .
        - run: coverage run -m pytest -x --junitxml=out.xml tests | tee log
          env: {MODE: test, KEY: "${{ secrets.KEY }}", FORCE_COLOR: 1}
        - run: twine upload dist/* && ./deploy.sh
    """
    files = PYTEST | PACKAGE | {"requirements.txt": "six", "deploy.sh": "scp a b"} | ci(steps)
    assert first(plan(files)) == (
        'uv pip install -r requirements.txt && uv pip install -e ".[test]"',
        "export MODE=test && python -m pytest tests",
    )


def test_ci_is_followed_into_scripts_and_make_targets(plan):
    files = {
        "Makefile": "RUN ?= uv run\ntest: lint\n\t@$(RUN) bash ci/test.sh\nlint:\n\truff check\n",
        "ci/test.sh": 'set -e\nexport PREFIX=""\nMODE=ci ${PREFIX}pytest "$@"\n',
    }
    found = plan(PYTEST | PACKAGE | files | ci("- run: make test"))
    assert first(found) == ("uv sync --inexact", 'export PREFIX="" MODE=ci && pytest')


def test_a_matrix_gives_its_linux_row_with_a_version_that_is_installed(plan):
    job = """
        strategy:
          matrix:
            python: ["3.9", "3.12", "3.15-dev"]
            include: [{python: "3.12", pin: "six==1.16"}]
    """
    steps = """
        - uses: actions/setup-python@v6
          with: {python-version: "${{ matrix.python }}"}
        - run: pip install ${{ matrix.pin }}
        - run: pip install pywin32
          if: runner.os == 'Windows'
        - run: pytest
    """
    found = plan(PYTEST | ci(steps, job))
    assert first(found) == ("uv pip install six==1.16", "pytest")
    assert found.toolchains[0][1].options[0].programs == "/opt/3.12/bin"


def test_the_suites_of_other_jobs_are_run_or_named(plan):
    files = {f"tests/{name}/test_a.py": "def test_a(): 1" for name in ("unit", "api", "gpu")}
    workflow = ci("- run: pytest tests/unit")[WORKFLOW] + indent(
        "api: {steps: [{run: pytest tests/api}]}\n"
        "gpu: {steps: [{run: pip install torch}, {run: pytest tests/gpu}]}\n",
        "  ",
    )
    recipe = plan(files | {WORKFLOW: workflow}).recipes[0]
    assert recipe.verify == "pytest tests/unit && pytest tests/api"
    assert "pytest tests/gpu" in recipe.not_run[0]


TOX = """\
[tox]
envlist = py{311,312}-dj{42,52,main}, lint
[testenv]
extras = yaml
deps =
    dj42: Django<5
    dj52: Django<6
    -r {toxinidir}/tests/requirements.txt
setenv = MODE = {env:MODE:test}
commands =
    coverage run -m pytest {posargs:tests}
    coverage report
"""
TOX_TOML = """\
[tool.tox.env_run_base]
dependency_groups = ["test"]
commands = [["pytest", {replace = "posargs", default = ["tests"]}]]
"""
NOX = "def tests(session):\n    session.install('.', 'six')\n    session.run('pytest', *extra)\n"


@pytest.mark.parametrize(
    ("files", "setup", "verify"),
    [
        (
            {"tox.ini": TOX},
            "export MODE=test && uv pip install 'Django<6' "
            "-r /sandbox/repo/tests/requirements.txt -e '.[yaml]'",
            "export MODE=test && python -m pytest tests",
        ),
        (
            {"pyproject.toml": PACKAGE["pyproject.toml"] + TOX_TOML},
            "uv pip install --group=test -e .",
            "pytest tests",
        ),
        ({"noxfile.py": NOX}, "uv pip install -e . six", "pytest"),
    ],
    ids=["tox.ini", "tox in pyproject", "nox"],
)
def test_tox_and_nox_are_translated(plan, files, setup, verify):
    assert first(plan(PYTEST | PACKAGE | files)) == (setup, verify)


@pytest.mark.parametrize(
    "files",
    [
        ci(
            "- run: pytest",
            """
            services:
              db:
                image: postgres:16
                env: {POSTGRES_USER: shop, POSTGRES_DB: orders}
                ports: ["5433:5432"]
            """,
        ),
        ci("- run: docker compose up -d db\n- run: pytest")
        | {
            "compose.yml": "services:\n  web: {image: nginx}\n"
            "  db: {image: postgres, ports: ['5433:5432']}",
            ".env": "URL=postgresql://shop:pw@localhost:5433/orders",
        },
    ],
    ids=["services", "compose"],
)
def test_a_database_that_ci_starts_is_found(plan, files):
    assert plan(PYTEST | files).services == [("PostgreSQL", "db", "5433", ("shop",), ("orders",))]


def test_every_project_is_found_and_the_rest_is_named(plans):
    files = {
        "api/requirements.txt": "six",
        "api/test_a.py": "def test_a(): 1",
        "api/tests/fixtures/app/package.json": "{}",
        "docs/requirements.txt": "mkdocs",
        "examples/go/go.mod": "",
        "examples/go/a_test.go": "",
        "android/build.gradle": "",
        "android/src/test/ATest.kt": "",
        "tools/a.spec.ts": "",
    } | {f"web/{path}": text for path, text in node(test="jest").items()}
    found, not_run = plans(files)
    assert sorted(each.path for each in found) == ["api", "web"]
    assert [each.path for each in not_run] == ["examples/go", "android", "tools"]


@pytest.mark.parametrize(("script", "paths"), [("npm test -ws", ["."]), ("mocha", [".", "a"])])
def test_a_workspaces_package_is_a_project_unless_the_root_tests_it(plans, script, paths):
    root = {"package.json": json.dumps({"workspaces": ["a"], "scripts": {"test": script}})}
    member = {f"a/{path}": text for path, text in node(test="jest").items()}
    found, _ = plans(root | member | {"test/a.js": ""})
    assert [each.path for each in found] == paths


def test_tests_that_need_a_browser_are_named(plan):
    (recipe,) = plan(node(test="playwright test")).recipes
    assert (recipe.verify, "playwright test" in recipe.not_run[0]) == ("", True)


def test_a_folder_from_which_no_test_ran_is_named(plan):
    project = plan(
        {"unit/test_a.py": "def test_a(): 1", "slow/test_b.py": "def test_b(): 1"}
    ).project
    assert [each.path for each in folders_passed_over(project, ["unit.test_a::test_a"])] == ["slow"]
    assert folders_passed_over(project, ["a title with no file"]) == []


def test_the_owners_commands_win(plan):
    files = node(test="jest") | {"requirements.txt": "mkdocs", "docs/conf.py": ""}
    assert first(plan(files, setup="", verify="make check")) == ("", "make check")
    assert first(plan(files, setup="make deps")) == ("make deps", "npm test")
    assert first(plan(files, verify="npm run ci")) == ("npm install", "npm run ci")
    assert first(plan(files, verify="python x.py"))[0] == "uv pip install -r requirements.txt"
    own = plan(files, setup="pip install six")
    assert "uv venv" in own.setup_command(own.recipes[0])


def test_an_unknown_project_needs_a_verify_command(plan):
    with pytest.raises(InputError, match="Set `verify`"):
        plan({"main.c": ""})
    assert first(plan({"main.c": ""}, verify="make test")) == ("", "make test")


def test_a_recipe_is_forgotten_when_its_files_suggest_others(plan):
    def id_of_last(files):
        recipes = plan(PYTEST | PACKAGE | files).recipes
        return recipe_id(recipes[-1], recipes)

    assert id_of_last({}) == id_of_last({"README.md": ""}) != id_of_last({"noxfile.py": NOX})


@pytest.mark.parametrize(
    "save", [lambda text: text.replace("\n", "\r\n"), lambda text: text + "\n\n"]
)
def test_files_saved_on_windows_give_the_same_recipes(plan, save):
    files = PYTEST | PACKAGE | ci("- run: |\n    pip install \\\n      six\n    make test")
    files |= {"tox.ini": TOX, "Makefile": "test:\n\tpytest \\\n\t-q\n", ".env.example": "A=1\n"}
    assert plan({path: save(text) for path, text in files.items()}).recipes == plan(files).recipes


WORDS = st.sampled_from(
    "pip install uv run tox nox -e -m make test cd .. / && || ( ) ' \" $ { } [ ] = : - npm "
    "pytest if docker compose up ${{ }} matrix.a \n \t [testenv] deps commands".split(" ")
)
FILE_NAMES = "tox.ini Makefile noxfile.py setup.cfg .env.example .python-version a.sh".split()


@given(st.lists(WORDS, max_size=12).map(" ".join))
def test_no_text_in_a_repositorys_files_breaks_the_planning(text):
    files = PYTEST | dict.fromkeys(FILE_NAMES, text) | node(test=text, pretest=text)
    files |= ci(f"- run: {json.dumps(text)}\n  if: {json.dumps(text)}\n- run: sh a.sh")
    found, _ = plan_projects(Folder(".", files, files.__getitem__), RepoHunt(), lambda each: [])
    assert all(plan.recipes for plan in found)


def test_what_is_a_test():
    tests = "tests/data.json test_a.py a/tests.py a.spec.ts x/__tests__/a.js test.js a_test.go"
    assert all(map(is_test, tests.split()))
    assert not any(map(is_test, "latest.py contest/a.js src/testing.rs api/spec/a.py".split()))
