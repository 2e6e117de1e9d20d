import pytest

from bot.errors import InputError
from bot.languages import detect, is_test
from bot.languages.language import Commands, Project

NODE = '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "*"}}'
PYTEST = "python -m pytest"
CARGO = "cargo test --no-fail-fast"
DOCS = {"requirements.txt": "mkdocs", "docs/conf.py": ""}


def commands(files, **settings):
    return detect(Project(files, files.__getitem__, **settings))


@pytest.mark.parametrize(
    ("files", "setup", "verify"),
    [
        ({"uv.lock": "", "pyproject.toml": ""}, "uv sync --frozen", PYTEST),
        ({"requirements.txt": "six"}, "-r requirements.txt pytest", PYTEST),
        ({"pyproject.toml": "[build-system]"}, " -e ", PYTEST),
        ({"pyproject.toml": "project.dependencies = ['six>1']"}, "'six>1'", PYTEST),
        ({"pyproject.toml": "[", "a.py": ""}, None, "python -m unittest discover -v"),
        ({"tests/test_a.py": ""}, None, "python -m unittest discover -v -s tests"),
        ({"package.json": NODE, "tool.py": ""}, "npm install", "npm test"),
        ({"package.json": NODE, "package-lock.json": ""}, "npm ci", "npm test"),
        ({"package.json": NODE, "pnpm-lock.yaml": ""}, "pnpm install", "pnpm test"),
        ({"package.json": NODE, "yarn.lock": ""}, "yarn install", "yarn test"),
        ({"package.json": "[]"}, None, "node --test"),
        (
            {"go.mod": "require x v1"},
            "go mod download && (go test -run '^$' ./... || true)",
            "go test ./...",
        ),
        ({"go.mod": "module x"}, None, "go test ./..."),
        ({"Cargo.toml": "[dependencies]"}, "cargo fetch", CARGO),
        (DOCS | {"package.json": NODE}, "npm install", "npm test"),
        (DOCS | {"package.json": "{}", "a.test.js": ""}, None, "node --test"),
        (DOCS | {"go.mod": "module x", "vendor/x/test_a.py": ""}, None, "go test ./..."),
        (DOCS | {"Cargo.toml": "", "uv.lock": ""}, "cargo fetch", CARGO),
        (DOCS | {"package.json": NODE, "tests/test_a.py": ""}, "-r require", PYTEST),
        (DOCS | {"package.json": "{}"}, "-r requirements.txt", PYTEST),
    ],
)
def test_detection(files, setup, verify):
    found = commands(files)
    assert found.verify == verify
    assert setup in found.setup if setup else found.setup is None


def test_the_machines_pytest_is_used_without_an_install():
    assert commands({"a.py": ""}, succeeds=lambda command: True) == Commands(None, PYTEST)


def test_settings_override():
    files = {"package.json": NODE}
    assert commands(files, setup="", verify="make check") == Commands(None, "make check")
    assert commands(files, setup="make deps").setup == "make deps"
    assert commands(files, setup="pip install six").setup.startswith("python3 -m venv")


@pytest.mark.parametrize(("verify", "tool"), [("make check", "pip"), ("npm run ci", "npm")])
def test_a_verify_command_that_may_need_the_requirements_gets_them(verify, tool):
    assert f"{tool} install" in commands(DOCS | {"package.json": NODE}, verify=verify).setup


def test_an_unknown_project_needs_a_verify_command():
    with pytest.raises(InputError, match="Set `verify`"):
        commands({"main.c": ""})


def test_what_is_a_test():
    tests = "tests/data.json test_a.py a/tests.py a.spec.ts x/__tests__/a.js test.js a_test.go"
    assert all(map(is_test, tests.split()))
    assert not any(map(is_test, "latest.py contest/a.js src/testing.rs api/spec/a.py".split()))
