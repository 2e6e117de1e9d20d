"""Works out a Node project's package manager, how it installs, and which Node it needs."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from bot.languages.language import DEPENDENCIES, PROGRAMS, WORK
from bot.languages.project import Folder, Range, Toolchain, table_at

_DEPENDENCY_KEYS = ("dependencies", "devDependencies", "optionalDependencies", "workspaces")
_LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "pnpm-workspace.yaml": "pnpm",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
    "yarn.lock": "yarn",
}
_PNPM_BY_LOCK_VERSION = {"5": "7", "6": "8"}
# Browsers are large, and are of no use to tests that have no network.
_NO_BROWSERS = (
    "export PUPPETEER_SKIP_DOWNLOAD=1 CYPRESS_INSTALL_BINARY=0 PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD=1"
)
# node-gyp would download the headers that come with Node.
_LOCAL_HEADERS = (
    """export npm_config_nodedir="$(node -p 'path.resolve(process.execPath, "../..")')\""""
)
_DOWNLOAD = """\
site=https://nodejs.org/dist/latest${version:+-v$version.x} && cd /tmp &&
arch=$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/') &&
curl -fsSL "$site/SHASUMS256.txt" | grep "linux-$arch.tar.gz$" > sum && read -r _ name < sum &&
curl -fsSLO "$site/$name" && sha256sum -c sum &&
tar -xzf "$name" --strip-components=1 -C "$target\""""


def package_of(folder: Folder) -> dict[str, Any]:
    return folder.manifest("package.json", json.loads)


def is_workspace(folder: Folder) -> bool:
    return bool(
        package_of(folder).get("workspaces") or "packages" in folder.read("pnpm-workspace.yaml")
    )


def install_root(folder: Folder) -> Folder:
    """Returns the folder in which a project is installed, which may be its workspace's."""
    if folder.has(*_LOCK_FILES):
        return folder
    return next(filter(is_workspace, folder.upwards()), folder)


def manager_of(folder: Folder) -> str:
    root = install_root(folder)
    declared = str(package_of(root).get("packageManager")).partition("@")[0]
    return (
        declared
        if declared in _LOCK_FILES.values()
        else _LOCK_FILES.get(root.has(*_LOCK_FILES) or "", "npm")
    )


def installs(folder: Folder) -> Iterator[str]:
    """Yields the commands that may install the dependencies, the strictest first."""
    root, manager = install_root(folder), manager_of(folder)
    if not is_workspace(root) and not any(map(package_of(root).get, _DEPENDENCY_KEYS)):
        return
    if manager == "npm":
        is_locked = root.has("package-lock.json", "npm-shrinkwrap.json")
        lines = ["npm ci" if is_locked else "npm install", "npm install --legacy-peer-deps"]
    elif manager == "pnpm":
        lines = [
            "pnpm install",
            "pnpm install --no-frozen-lockfile",
        ]  # In CI it is frozen at first.
    else:
        lines = [
            "yarn install --immutable"
            if root.has(".yarnrc.yml")
            else "yarn install --frozen-lockfile"
        ]
    if not root.has(".yarnrc.yml"):  # An install script may download a program that no test needs.
        lines.append(f"{lines[-1]} --ignore-scripts")
    for line in lines:
        yield line if root == folder else f"(cd {WORK}/{root.path} && {line})"


def complete_setup(folder: Folder, setup: str, verify: str) -> str:
    """Puts the installation of the project's own pnpm or Yarn before `setup`."""
    managers = sorted(set(re.findall(r"\b(pnpm|yarn)\b", f"{setup} {verify}")))
    lines = [_install_manager(install_root(folder), manager) for manager in managers]
    return " && ".join([*lines, _NO_BROWSERS, _LOCAL_HEADERS, f"({setup}\n)"] if setup else lines)


def _install_manager(root: Folder, manager: str) -> str:
    """Returns the shell line that installs a package manager, through corepack where that works.

    Node 25 has no corepack, and a mirror may lack the signatures that corepack asks for. npm then
    installs the manager like any other package, unless the project pins a hash for corepack.
    """
    name, _, declared = str(package_of(root).get("packageManager")).partition("@")
    spec = declared if name == manager else _version_for_lock_file(root, manager)
    version, _, pinned_hash = spec.partition("+")
    package = "@yarnpkg/cli-dist" if manager == "yarn" and version[:1] != "1" else manager
    corepack = (
        f"corepack install -g {shlex.quote(f'{manager}@{spec}')} && mkdir -p {PROGRAMS} && "
        f"corepack enable --install-directory {PROGRAMS} {manager}"
    )
    npm = f"npm install -g --force --prefix {DEPENDENCIES} {shlex.quote(f'{package}@{version}')}"
    otherwise = f"! command -v corepack && {npm}" if pinned_hash else npm
    return f"(cd /tmp; ({corepack}) || ({otherwise}))"


def _version_for_lock_file(root: Folder, manager: str) -> str:
    """Returns the major version of pnpm or Yarn that reads the project's lock file as it is."""
    if manager == "yarn":
        return (
            "4"
            if "__metadata" in root.read("yarn.lock") and "yarnPath" not in root.read(".yarnrc.yml")
            else "1"
        )
    found = re.match(r"lockfileVersion: '?(\d+)", root.read("pnpm-lock.yaml"))
    return _PNPM_BY_LOCK_VERSION.get(found[1] if found else "", "10")


def project_path(own_folder: str, folder: Folder) -> list[str]:
    """Returns the folders in which a script of package.json finds its programs."""
    return [f"{WORK}/{each.locate('node_modules/.bin')}" for each in folder.upwards()]


def _allowed(folder: Folder) -> Range | None:
    from semantic_version import NpmSpec, Version  # It is slow to import, and seldom needed.

    for each in (folder, install_root(folder)):
        if text := table_at(package_of(each), "engines").get("node"):
            with suppress(ValueError):  # npm, too, goes on with a range that it can't read.
                spec = NpmSpec(re.sub(r"(?<=[<>=^~])[\sv]+", "", str(text)))
                source = each.locate("package.json")
                return Range(str(text), source, lambda version: Version.coerce(version) in spec)  # noqa: B023
    return None


TOOLCHAIN = Toolchain(
    probe="node -p 'process.version + os.EOL + path.dirname(process.execPath)'",
    digits=1,
    pin_files=[".nvmrc", ".node-version"],
    names=["node", "nodejs"],
    allowed=_allowed,
    installations=["~/.nvm/versions/node/*/bin", "$RUNNER_TOOL_CACHE/node/*/*/bin"],
    download=_DOWNLOAD,
    conda_package="nodejs",
)
