"""Finds every project in a repository: a folder with a manifest and tests, in one language."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bot.languages import LANGUAGES, is_test, language_of
from bot.languages.language import Language
from bot.languages.project import ROOT, Folder

MOST_PROJECTS = 12

# A manifest in one of these folders is somebody else's, or is data for a test.
_NOT_OURS = re.compile(
    r"""(^|/)(\.[^/]+|vendor|node_modules|third[_-]party|site-packages|v?env|[^/]*\{\{[^/]*
             |(__)?fixtures?(__)?|test_?data|templates?)/""",
    re.VERBOSE,
)
_ASIDE = re.compile(
    r"(^|/)(docs?|website|_?examples?|samples?|demos?|playgrounds?|bench(es|marks?)?|fuzz)/"
)
_PLAINLY_A_TEST = re.compile(r"[._](test|spec)\.\w+$")
_NAMED_AS_A_TEST = re.compile(rf"{_PLAINLY_A_TEST.pattern}|(^|/)test_[^/]*$")
_DEFINES_A_TEST = re.compile(r"\b(def test|(test|it|describe)[.(])")
_OTHER_MANIFESTS = re.compile(
    r"(^|/)(pom\.xml|build\.gradle(\.kts)?|Gemfile|composer\.json|mix\.exs|[^/]*\.csproj|pubspec\.yaml|Package\.swift)$"
)
_OTHER_SOURCES = (".java", ".kt", ".rb", ".php", ".exs", ".cs", ".dart", ".swift")


class NotRun(NamedTuple):
    """Tests that a repository has and that weren't run: the folder that holds them, and why."""

    path: str
    reason: str

    def __str__(self) -> str:
        return f"Not run{'' if self.path == ROOT else f' in {self.path}'}: {self.reason}"


@dataclass(frozen=True)
class Project:
    """A part of a repository that is installed and tested by itself."""

    folder: Folder
    language: Language
    tests: Sequence[str] = ()
    """The project's test files, without those of the projects inside it."""

    @property
    def path(self) -> str:
        return self.folder.path


def find_projects(root: Folder) -> list[Project]:
    """Returns every project, with tests or without. The likeliest to be the main one is first."""

    def likelihood(project: Project) -> tuple[int, int]:
        sources = sum(path.endswith(project.language.suffixes) for path in project.folder.files)
        return len(list(project.folder.upwards())), -sources

    files = [path for path in root.files if not _NOT_OURS.search(path)]
    found = (each for language in LANGUAGES for each in _projects_in(root, files, language))
    return sorted(found, key=likelihood)


def choose_projects(root: Folder, found: Sequence[Project]) -> tuple[list[Project], list[NotRun]]:
    """Returns the projects whose tests are to be run, and names the tests that won't be.

    A repository with no tests at all yields its main project, to which an agent may add some.
    """
    files = [path for path in root.files if not _NOT_OURS.search(path)]
    tested = [each for each in found if each.tests and not _ASIDE.search(f"{each.path}/")]
    not_run = [
        NotRun(each.path, "It is an example or documentation.")
        for each in found
        if each.tests and each not in tested
    ]
    not_run += [
        NotRun(each.path, f"Only {MOST_PROJECTS} projects are run.")
        for each in tested[MOST_PROJECTS:]
    ]
    for path in filter(_OTHER_MANIFESTS.search, files):
        folder = root.at(posixpath.dirname(path))
        if any(re.search(r"(?i)test|spec", p) and p.endswith(_OTHER_SOURCES) for p in folder.files):
            not_run.append(NotRun(folder.path, f"Only `verify` can run the project of {path}."))
    owned = {path for each in found for path in each.tests}
    strays = [
        path
        for path in files
        if _PLAINLY_A_TEST.search(path) and path not in owned and language_of(path)
    ]
    folders = dict.fromkeys(posixpath.dirname(path) or ROOT for path in strays)
    not_run += [
        NotRun(path, "It has tests, but no manifest that says how to run them.") for path in folders
    ]
    return tested[:MOST_PROJECTS] or list(found[:1]), not_run


def folders_passed_over(project: Project, results: Iterable[str]) -> list[NotRun]:
    """Names the project's folders of tests from which a run reported nothing.

    `results` are the names of the tests that ran. If none names its file, nothing can be told.
    """
    named = set(re.findall(r"[\w-]+", " ".join({name.partition("::")[0] for name in results})))
    ran: dict[str, bool] = {}
    for path in filter(_NAMED_AS_A_TEST.search, project.tests):
        folder, name = posixpath.split(path)
        text = project.folder.read_file(path)  # A file of settings may be named like a test.
        if not _ASIDE.search(path) and _DEFINES_A_TEST.search(text):
            ran[folder or ROOT] = ran.get(folder or ROOT, False) or name.partition(".")[0] in named
    missed = [folder for folder, has_run in ran.items() if not has_run and any(ran.values())]
    outermost = (
        each for each in missed if not any(each.startswith(f"{other}/") for other in missed)
    )
    return [NotRun(folder, "No test in this folder was run.") for folder in outermost]


def _projects_in(root: Folder, files: Sequence[str], language: Language) -> list[Project]:
    """Returns one language's projects. Each test file belongs to the nearest one above it."""
    manifest = re.compile(rf"(^|/)(?:{language.manifests})$", re.VERBOSE)
    paths = {posixpath.dirname(path) or ROOT for path in files if manifest.search(path)}
    folders: list[Folder] = []
    for folder in map(root.at, sorted(paths, key=lambda path: (path != ROOT, path))):
        outer = [each for each in folders if each.holds(folder.path)]
        # A manifest among a project's tests only serves those tests.
        is_part = outer and (
            is_test(f"{folder.path}/") or any(language.covers(each, folder) for each in outer)
        )
        folders += [] if is_part else [folder]
    sources = [path for path in files if path.endswith(language.suffixes)]
    tests: dict[Folder | None, list[str]] = {folder: [] for folder in folders}
    for path in sources:
        if is_test(path) or (
            language.inline_tests and language.inline_tests.search(root.read(path))
        ):
            owner = next((each for each in reversed(folders) if each.holds(path)), None)
            tests.setdefault(owner, []).append(path)
    loose = [path for path in tests.pop(None, []) if not _ASIDE.search(path)]
    projects = [Project(folder, language, own) for folder, own in tests.items() if folder]
    if pattern := language.runs_without_manifest:
        runnable = [path for path in loose if re.search(pattern, root.read(path), re.VERBOSE)]
        tops = {
            path.partition("/")[0] for path in sources if not any(f.holds(path) for f in folders)
        }
        top = tops.pop() if len(tops) == 1 else ""
        is_apart = top and top != "src" and not root.has(top) and not is_test(f"{top}/")
        if runnable or (sources and not projects):
            projects.insert(0, Project(root.at(top) if is_apart else root, language, runnable))
    return projects
