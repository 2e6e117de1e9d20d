import pytest

from bot.errors import InputError
from bot.hunter.languages.detect import Commands, detect
from bot.settings.hunt import RepoHunt

NODE = '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "*"}}'
PYTEST = "python -m pytest"
CARGO = "cargo test --no-fail-fast"
DOCS = {"requirements.txt": "mkdocs", "docs/conf.py": ""}


def commands(files, **settings):
    return detect(files, files.__getitem__, RepoHunt(**settings))


@pytest.mark.parametrize(
    ("files", "language", "setup", "verify"),
    [
        ({"uv.lock": "", "pyproject.toml": ""}, "python", "uv sync --frozen", PYTEST),
        ({"requirements.txt": "six"}, "python", "-r requirements.txt pytest", PYTEST),
        ({"pyproject.toml": "[build-system]"}, "python", " -e ", PYTEST),
        ({"pyproject.toml": "project.dependencies = ['six>1']"}, "python", "'six>1'", PYTEST),
        ({"pyproject.toml": "[", "a.py": ""}, "python", None, "python -m unittest discover -v"),
        ({"tests/test_a.py": ""}, "python", None, "python -m unittest discover -v -s tests"),
        ({"package.json": NODE, "tool.py": ""}, "node", "npm install", "npm test"),
        ({"package.json": NODE, "package-lock.json": ""}, "node", "npm ci", "npm test"),
        ({"package.json": NODE, "pnpm-lock.yaml": ""}, "node", "pnpm install", "pnpm test"),
        ({"package.json": NODE, "yarn.lock": ""}, "node", "yarn install", "yarn test"),
        ({"package.json": "[]"}, "node", None, "node --test"),
        (
            {"go.mod": "require x v1"},
            "go",
            "go mod download && (go test -run '^$' ./... || true)",
            "go test ./...",
        ),
        ({"go.mod": "module x"}, "go", None, "go test ./..."),
        ({"Cargo.toml": "[dependencies]"}, "rust", "cargo fetch", CARGO),
        (DOCS | {"package.json": NODE}, "node", "npm install", "npm test"),
        (DOCS | {"package.json": "{}", "a.test.js": ""}, "node", None, "node --test"),
        (DOCS | {"go.mod": "module x", "vendor/x/test_a.py": ""}, "go", None, "go test ./..."),
        (DOCS | {"Cargo.toml": "", "uv.lock": ""}, "rust", "cargo fetch", CARGO),
        (DOCS | {"package.json": NODE, "tests/test_a.py": ""}, "python", "-r require", PYTEST),
        (DOCS | {"package.json": "{}"}, "python", "-r requirements.txt", PYTEST),
    ],
)
def test_detection(files, language, setup, verify):
    found = commands(files)
    assert (found.language, found.verify) == (language, verify)
    assert setup in found.setup if setup else found.setup is None


def test_the_machines_pytest_is_used_without_an_install():
    assert detect(["a.py"], str, RepoHunt(), lambda: True) == Commands("python", None, PYTEST)


def test_settings_override():
    files = {"package.json": NODE}
    assert commands(files, setup="", verify="make check") == Commands("node", None, "make check")
    assert commands(files, setup="make deps").setup == "make deps"
    assert commands(files, setup="pip install six").setup.startswith("python3 -m venv")


@pytest.mark.parametrize(("verify", "language"), [("make check", "python"), ("npm run ci", "node")])
def test_a_verify_command_that_may_need_the_requirements_gets_them(verify, language):
    assert commands(DOCS | {"package.json": NODE}, verify=verify).language == language


def test_an_unknown_project_needs_a_verify_command():
    with pytest.raises(InputError, match="Set `verify`"):
        commands({"main.c": ""})
