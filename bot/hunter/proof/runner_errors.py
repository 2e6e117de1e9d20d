"""What a runner's words say about why it failed."""

import re

_CANNOT_START = re.compile(
    r"""
    :\ (command\ )?not\ found$ | :\ Permission\ denied$ | python[\d.]*:\ No\ module\ named
    | can't\ open\ file | Start\ directory\ is\ not\ importable | ^(ERROR:\ )?[Uu]sage:
    | ^ERROR:\ (file\ or\ directory\ )?not\ found | ^ERROR:\ \S+\.(toml|ini|cfg)
    | ^ImportError\ while\ loading\ conftest | Error\ importing\ plugin
    | ^ERROR:\ (Missing\ required\ plugins|Unknown\ config\ option)
    | Missing\ script | no\ test\ specified | npm\ (error|ERR!)\ (code\ )?(ENOENT|ENOTCACHED)
    | ^node:\ bad\ option | ^Could\ not\ find\ ' | Validation\ Error | Startup\ Error
    | Unrecognized\ (CLI\ Parameter|option) | failed\ to\ load\ config
    | ^make.*(No\ rule\ to\ make\ target|no\ makefile\ found|Error\ 12[67]$)
    | ^go:\ (?!downloading|warning) | does\ not\ contain\ main\ module | ^flag\ provided\ but\ not
    | ^error:\ (could\ not\ find\ `Cargo|no\ such\ command|no\ matching\ package|rustup)
    | ^error:\ (failed\ to\ (parse|download|get|load)|unexpected\ argument|linker\ )
    """,
    re.VERBOSE | re.MULTILINE,
)
_RUNNER_CRASHED = re.compile(r"^INTERNALERROR>", re.MULTILINE)
_NO_TESTS = re.compile(r"^NO TESTS RAN|^No tests found|^No test files found|no tests ran", re.M)
_RAN_NONE = re.compile(
    r"^Ran 0 tests|^running 0 tests|^\S tests 0$|\[no (test files|tests to run)\]|^\s*0 passing",
    re.MULTILINE,
)
_RAN_SOME = re.compile(r"^(Ran|running|\S tests) [1-9]|^ok\s(?!.*\[no tests)", re.MULTILINE)
_UNLOADABLE = re.compile(
    r"""
    ImportError | ModuleNotFoundError | SyntaxError | IndentationError
    | Cannot\ find\ (module|package) | ERR_MODULE_NOT_FOUND | error\ TS\d+
    | \[(build|setup)\ failed\] | could\ not\ compile | error\[E\d+\] | \.go:\d+:\d+:\ undefined
    | undefined\ reference | :\d+:\d+:\ (fatal\ )?error: | cannot\ find\ symbol | LoadError
    | :\ (command\ )?not\ found$
    """,
    re.VERBOSE | re.MULTILINE,
)
_MISSING_NAME = re.compile(
    r"""
    cannot\ import\ name\ '(\w+)' | No\ module\ named\ '(?:[\w.]+\.)?(\w+)'
    | (?<!'NoneType'\ object\ )(?:has\ no|does\ not\ have\ the)\ attribute\ '(\w+)'
    | name\ '(\w+)'\ is\ not\ defined | unexpected\ keyword\ argument\ '(\w+)'
    | hasattr\(.*,\ ['"](\w+)['"]\) | (\w+)\)?\ is\ not\ (?:a\ function|a\ constructor|defined)
    | export\ named\ '(\w+)' | Cannot\ find\ module\ '(?:[^']*/)?([\w-]+)[\w.]*'
    """,
    re.VERBOSE,
)


def why_not_started(output: str, code: int, *, ran_tests: bool) -> str | None:
    """The line which shows that the runner itself failed, not a test."""
    found = _RUNNER_CRASHED.search(output) if code == 3 else None
    if code and not ran_tests:
        found = found or _CANNOT_START.search(output)
    if found:
        return output[output.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0].strip()
    return f"exit status {code}" if code in (126, 127) else None


def found_no_tests(output: str) -> bool:
    return _NO_TESTS.search(output) is not None


def counted_no_tests(output: str) -> bool:
    """These runners exit with 0 then, and print the same for one empty package among many."""
    return bool(_RAN_NONE.search(output)) and not _RAN_SOME.search(output)


def failed_to_load(output: str) -> bool:
    return _UNLOADABLE.search(output) is not None


def missing_names(message: str) -> set[str]:
    """The functions, attributes and modules that a failure says don't exist."""
    return {name for found in _MISSING_NAME.finditer(message) for name in found.groups() if name}
