"""Finds the servers that a CI job starts, and writes the commands that start them."""

import re
import shlex
from collections.abc import Iterable
from typing import NamedTuple

from bot.errors import InputError
from bot.languages.project import Step, table_at
from bot.text.yaml import load_mapping

POSTGRES, REDIS = "PostgreSQL", "Redis"
PROGRAMS = "initdb postgres redis-server valkey-server".split()

_IMAGES = {POSTGRES: "postgres|postgis|pgvector|timescale", REDIS: "redis|valkey"}
_PORTS = {POSTGRES: "5432", REDIS: "6379"}
_FIND = {
    # Debian keeps the server's programs off the PATH.
    POSTGRES: "command -v initdb || ls -r /usr/lib/postgresql/*/bin/initdb | grep -m1 .",
    REDIS: "command -v redis-server || command -v valkey-server",
}
_COMPOSE_FILES = [
    f"{name}{part}.{suffix}"
    for part in ("", ".override")
    for name in ("compose", "docker-compose")
    for suffix in ("yml", "yaml")
]
_ADDRESS = re.compile(r"postgres[\w+]*://(\w+)[^@/\s]*@[\w.-]+(?::\d+)?/(\w+)")


class Service(NamedTuple):
    """A server that the tests expect. Its `name` is POSTGRES, REDIS or an image that we lack."""

    name: str
    host: str = ""
    """The name under which a job in a container reaches the server."""
    port: str = ""
    users: tuple[str, ...] = ()
    databases: tuple[str, ...] = ()

    @property
    def probe(self) -> str:
        """A shell line that succeeds if this machine has the server."""
        return _FIND.get(self.name, "false")


def service_in(image: str, settings: str, host: str, *, only_known: bool = False) -> list[Service]:
    """Returns the server that an image or an action starts, given the text of its settings."""
    name = next((name for name, pattern in _IMAGES.items() if re.search(pattern, image)), None)
    if not name:
        return [] if only_known or not image else [Service(image.partition(":")[0])]
    port = re.search(rf"(\d+):{_PORTS[name]}\b|port\W+(\d+)", settings)
    users = re.findall(
        r"""(?i)(?:POSTGRES_USER|user(?:name)?)['"]?\s*[:=]\s*['"]?([\w-]+)""", settings
    )
    databases = re.findall(
        r"""(?i)(?:POSTGRES_DB|database|db)['"]?\s*[:=]\s*['"]?([\w-]+)""", settings
    )
    number = (port[1] or port[2]) if port else _PORTS[name]
    return [Service(name, host, number, tuple(users), tuple(databases))]


def services_started_by(step: Step) -> list[Service]:
    """Returns the servers that a command starts, through Docker or the system's service manager."""
    if step.kind != "service":
        return []
    if "compose" not in step.text:
        return service_in(step.text, step.text, "", only_known=True)
    services: dict[str, dict[str, object]] = {}
    for name in re.findall(r"(?:-f|--file)[ =](\S+)", step.text) or _COMPOSE_FILES:
        text = re.sub(r"\$\{\w+:?-([^}]*)\}", r"\1", step.folder.read(name))
        try:
            declared = table_at(load_mapping(text, name, as_text=True).data, "services")
        except InputError:
            continue
        for key in declared:
            services[key] = services.get(key, {}) | table_at(declared, key)
    named = [key for key in services if key in step.words] or list(services)
    return [
        each
        for key in named
        for each in service_in(str(services[key].get("image", "")), str(services[key]), key)
    ]


def with_addresses(service: Service, texts: Iterable[str]) -> Service:
    """Returns a server with the users and the databases that connection addresses name, too."""
    found = [pair for text in texts for pair in _ADDRESS.findall(text)]
    users, databases = (
        [*service.users, *(u for u, _ in found)],
        [*service.databases, *(d for _, d in found)],
    )
    return service._replace(
        users=tuple(dict.fromkeys(users)), databases=tuple(dict.fromkeys(databases))
    )


def start_command(service: Service) -> str:
    """Returns the shell lines that start an empty server, and end once it is ready."""
    if service.name == REDIS:
        return (
            f'"$({_FIND[REDIS]})" --port {service.port} --dir /tmp --save "" --daemonize yes && '
            f"until (: </dev/tcp/127.0.0.1/{service.port}) 2>/dev/null; do sleep 0.05; done"
        )
    # Docker's image gives its user a database of the same name, and this server takes any password.
    statements = [f'CREATE ROLE "{name}" SUPERUSER LOGIN;' for name in service.users]
    statements += [f'CREATE DATABASE "{name}";' for name in service.databases or service.users]
    data, port = "/tmp/postgres", service.port
    lines = (
        f'bin=$(dirname "$(realpath "$({_FIND[POSTGRES]})")")',
        f'"$bin/initdb" --no-sync -A trust -U postgres -E UTF8 {data}',
        "mkdir -p /run/postgresql",
        f'"$bin/pg_ctl" -D {data} -l {data}/log -o "-F -p {port} -k /tmp,/run/postgresql" start',
        f'printf "%s\\n" {shlex.join(statements)} | "$bin/psql" -h /tmp -p {port} -U postgres',
    )
    return " && ".join(lines)
