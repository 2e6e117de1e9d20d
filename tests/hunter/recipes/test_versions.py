"""Which toolchain a project gets, on a machine with Python 3.11 and 3.12, and Node 20."""

import pytest

PYTHON = {"test_a.py": "def test_a(): 1"}


def requires(text):
    return {"pyproject.toml": f"[project]\nrequires-python = '{text}'"}


def engines(text):
    return {"package.json": f'{{"engines": {{"node": "{text}"}}}}'}


@pytest.mark.parametrize(
    ("files", "options"),
    [
        (PYTHON, ["3.11.7"]),
        (PYTHON | requires(">=3.9"), ["3.11.7"]),
        (PYTHON | requires(">=3.12"), ["3.12.1"]),
        (PYTHON | requires(">=3.14,<4"), ["fetch 3.14"]),
        (PYTHON | requires("<3.11"), ["fetch 3.10"]),
        (PYTHON | requires("three"), ["3.11.7"]),
        (PYTHON | {"pyproject.toml": "[tool.poetry.dependencies]\npython = '^3.12'"}, ["3.12.1"]),
        (PYTHON | {".python-version": "3.12.9\r\n"}, ["3.12.1"]),
        (PYTHON | {".tool-versions": "nodejs 22\npython 3.12.0\n"}, ["3.12.1"]),
        (PYTHON | {".python-version": "3.14"}, ["fetch 3.14"]),
        (PYTHON | {".python-version": "3.14"} | requires(">=3.9"), ["fetch 3.14", "or 3.11.7"]),
        (engines(">= 18"), ["20.19.0"]),
        (engines("^22.12 || >=24"), ["fetch 22"]),
        ({"package.json": "{}", ".nvmrc": "v22.1.0\n"}, ["fetch 22"]),
        ({"package.json": "{}", ".nvmrc": "lts/*"}, ["20.19.0"]),
        ({"go.mod": "go 1.21"}, ["1.24.2"]),
        ({"go.mod": "go 1.25.1"}, ["fetch 1.25"]),
        (
            {"Cargo.toml": "", "rust-toolchain.toml": '[toolchain]\nchannel = "1.90.0"'},
            ["fetch 1.90"],
        ),
    ],
)
def test_the_version_that_is_asked_for(plan, files, options):
    ((_, request),) = plan(files).toolchains
    assert [
        f"{'or ' if each.is_substitute else '' if each.programs else 'fetch '}{each.version}"
        for each in request.options
    ] == options
