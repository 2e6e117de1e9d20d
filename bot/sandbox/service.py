"""Starts what the tests need, such as a database, in the same sandbox as the command."""

from collections.abc import Sequence

READY_SECONDS = 60
NOT_READY = 125

# A service that puts itself in the background exits with 0, so only another status is a failure.
_SCRIPT = f"""\
shell=$1 service=$2 ready=$3; shift 3
( ("$shell" -c "$service" || : >/run/service.failed) >/run/service.log 2>&1 & )
deadline=$(($(date +%s) + {READY_SECONDS}))
until "$shell" -c "$ready" >/run/ready.log 2>&1; do
  if [ -e /run/service.failed ] || [ "$(date +%s)" -ge "$deadline" ]; then
    echo "The service didn't become ready:" >&2
    tail -q -n 40 /run/service.log /run/ready.log >&2
    exit {NOT_READY}
  fi
  sleep 0.1
done
exec "$@"
"""


def around(argv: Sequence[str], service: str, ready: str | None, shell: str) -> list[str]:
    return ["/bin/sh", "-c", _SCRIPT, "service", shell, service, ready or ":", *argv]
