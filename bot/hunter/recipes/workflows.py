"""Reads the jobs of a repository's GitHub workflows as they would run on Linux, with no secrets."""

import itertools
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from bot.errors import InputError
from bot.forge.protocol import WORKFLOW_PREFIX
from bot.hunter.recipes.scripts import read_script
from bot.hunter.recipes.services import Service, service_in, services_started_by
from bot.languages.language import WORK
from bot.languages.project import Folder, Step, table_at
from bot.text.yaml import load_mapping

_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_SECRET = re.compile(r"\$\{\{[^}]*\b(secrets\b|github\.token)")
_SETS_VARIABLE = re.compile(r"""^echo ["']?(\w+)=([^"'$`\n]*)["']? *>> *"?\$\{?GITHUB_ENV""", re.M)
_NOT_LINUX = re.compile(r"windows|macos", re.IGNORECASE)
_TRIGGERS = {"push", "pull_request", "workflow_call", "merge_group", "pull_request_target"}
_RUNNER = {"runner.os": "Linux", "runner.temp": "/tmp", "github.workspace": WORK}
_MOST_ROWS = 60


@dataclass(frozen=True)
class Job:
    """One run of a workflow's job, which is one row of its matrix."""

    source: str
    name: str
    row: str
    """The values of the matrix row, as text."""
    steps: Sequence[Step]
    env: Mapping[str, str]
    """The variables of the whole job, as shell words."""
    versions: Mapping[str, str]
    """The toolchains that the job sets up, such as `python`, with their versions."""
    services: Sequence[Service]


@dataclass
class _Progress:
    """What has been read of a job so far."""

    steps: list[Step] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    services: list[Service] = field(default_factory=list)
    exported: dict[str, str] = field(default_factory=dict)


def read_jobs(root: Folder) -> list[Job]:
    """Returns the jobs of the workflows that a push or a pull request starts."""
    jobs: list[Job] = []
    for path in filter(_WORKFLOW.fullmatch, root.files):
        workflow = {} if path.startswith(WORKFLOW_PREFIX) else _load(root, path)
        events = workflow.get("on") or ()
        if _TRIGGERS.isdisjoint([events] if isinstance(events, str) else map(str, events)):
            continue
        for name in table_at(workflow, "jobs"):
            job = table_at(workflow, "jobs", name)
            found = (_read_job(root, path, name, workflow, row) for row in _rows(job))
            jobs += filter(None, found)
    return jobs


def _load(root: Folder, path: str) -> dict[str, Any]:
    try:
        return load_mapping(root.read(path), path, as_text=True).data
    except InputError:  # GitHub doesn't run such a file either.
        return {}


def _rows(job: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns the rows of a job's matrix, or one empty row."""
    matrix = table_at(job, "strategy", "matrix")
    axes = {key: values for key, values in matrix.items() if isinstance(values, list) and values}
    included, excluded = (list(map(table_at, axes.pop(key, ()))) for key in ("include", "exclude"))
    linux = (
        [v for v in values if not _NOT_LINUX.search(str(v))] or values for values in axes.values()
    )
    combinations = itertools.islice(itertools.product(*linux), _MOST_ROWS if axes else 0)
    rows = [dict(zip(axes, values, strict=True)) for values in combinations]
    rows = [row for row in rows if not any(each.items() <= row.items() for each in excluded)]
    added = []
    for extra in included:
        fitting = [row for row in rows if all(row[k] == v for k, v in extra.items() if k in axes)]
        for row in fitting:
            row.update(extra)
        added += [] if fitting else [extra]
    return [*rows, *added[:_MOST_ROWS]] or [{}]


def _read_job(
    root: Folder, path: str, name: str, workflow: dict[str, Any], row: dict[str, Any]
) -> Job | None:
    job = table_at(workflow, "jobs", name)
    context = _RUNNER | dict(_flatten("matrix", row))
    for table in (table_at(workflow, "on", "workflow_call"), workflow):
        context |= {
            f"inputs.{k}": str(table_at(v).get("default", ""))
            for k, v in table_at(table, "inputs").items()
        }
    env = _variables(table_at(workflow, "env") | table_at(job, "env"), context)
    context |= {f"env.{key}": value for key, value in env.items()}
    fill = partial(_fill, context=context)
    if _NOT_LINUX.search(fill(job.get("runs-on"))) or fill(job.get("continue-on-error")) == "true":
        return None
    defaults = table_at(workflow, "defaults", "run") | table_at(job, "defaults", "run")
    progress = _Progress()
    for key, service in table_at(job, "services").items():
        progress.services += service_in(fill(table_at(service).get("image")), fill(service), key)
    start = Step("", root, _as_words(env))
    _read_steps(job.get("steps"), start, fill(defaults.get("working-directory")), context, progress)
    progress.services += [each for step in progress.steps for each in services_started_by(step)]
    text = " ".join(value for _, value in _flatten("", row))
    return Job(path, name, text, progress.steps, start.env, progress.versions, progress.services)


def _read_steps(
    steps: Any, start: Step, folder: str, context: dict[str, str], progress: _Progress
) -> None:
    """Adds to `progress` what a job's steps, or those of an action in the repository, do."""
    fill, root = partial(_fill, context=context), start.folder
    for step in map(table_at, steps if isinstance(steps, list) else ()):
        if not _may_run(str(step.get("if", "")), context):
            continue
        action, inputs = fill(step.get("uses")), _variables(table_at(step, "with"), context)
        if action.startswith("./") and "inputs" not in context:
            runs = _load(root, root.has(f"{action}/action.yml") or f"{action}/action.yaml")
            given = {
                k: str(table_at(v).get("default", "")) for k, v in table_at(runs, "inputs").items()
            }
            inner = context | {"inputs": ""} | dict(_flatten("inputs", given | inputs))
            _read_steps(table_at(runs, "runs").get("steps"), start, "", inner, progress)
        elif action:
            progress.versions |= {
                key.removesuffix("-version"): value for key, value in inputs.items()
            }
            progress.versions |= dict(re.findall(r"(toolchain)@([\d.]+$)", action))
            progress.services += service_in(action, str(inputs), "", only_known=True)
        lines = str(step.get("run", "")).replace("\\\n", " ").splitlines()
        script = fill("\n".join(line for line in lines if not _SECRET.search(line)))
        own = _as_words(_variables(table_at(step, "env"), context))
        place = Step(
            "",
            root.at(fill(step.get("working-directory")) or folder),
            {**start.env, **progress.exported, **own},
        )
        if script and place.folder.path.startswith(WORK):
            place = replace(place, folder=root.at(f".{place.folder.path.removeprefix(WORK)}"))
        progress.steps += read_script(script, place) if script else []
        progress.exported |= _as_words(dict(_SETS_VARIABLE.findall(script)))


def _variables(table: Mapping[str, Any], context: Mapping[str, str]) -> dict[str, str]:
    """Returns a table's values as text, without those that hold a secret or come out empty."""
    values = {k: _fill(v, context) for k, v in table.items() if not _SECRET.search(str(v))}
    return {key: value for key, value in values.items() if value}


def _as_words(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: shlex.quote(value) for name, value in variables.items() if name.isidentifier()}


def _flatten(prefix: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flatten(f"{prefix}.{key}", item)
    else:
        yield prefix, str(value)


def _fill(value: Any, context: Mapping[str, str]) -> str:
    """Returns a value as text, with each expression replaced. One that isn't known is empty."""
    text = "" if value is None else str(value)
    return _EXPRESSION.sub(lambda found: _evaluate(found[1], context) or "", text)


def _may_run(condition: str, context: Mapping[str, str]) -> bool:
    if re.search(r"(?<!!)\b(failure|cancelled)\(\)|refs/tags", condition):
        return False
    return _evaluate(_EXPRESSION.sub(r"\1", condition), context) not in ("", "false")


def _evaluate(expression: str, context: Mapping[str, str]) -> str | None:
    """Works out a simple expression of a workflow. Returns None if it needs more than `context`."""
    expression = expression.strip()
    if re.search(r"(?<!\w)\(", expression):
        return None
    for operator in ("||", "&&"):
        if operator in expression:
            values = [_evaluate(part, context) for part in expression.split(operator)]
            deciding = [
                v for v in values if v is not None and (v in ("", "false")) == (operator == "&&")
            ]
            return deciding[0] if deciding else None if None in values else values[-1]
    found = re.fullmatch(r"(.+?)([=!]=)(.+)", expression) or re.fullmatch(
        r"(?:contains|\w+With)\((.+?)(,)(.+)\)", expression
    )
    if found:
        left, right = _evaluate(found[1], context), _evaluate(found[3], context)
        if left is None or right is None:
            return None
        left, right = left.lower(), right.lower()
        return str({"==": left == right, "!=": left != right, ",": right in left}[found[2]]).lower()
    if expression.startswith("!"):
        value = _evaluate(expression[1:], context)
        return None if value is None else str(value in ("", "false")).lower()
    literal = re.fullmatch(
        r"""'([^']*)'|([\d.]+|true|false)|job\.services\..*ports\D+(\d+)\D*""", expression
    )
    if literal:
        return "".join(filter(None, literal.groups()))
    return context.get(expression, "" if expression.startswith("matrix.") else None)
