"""The audit never forgets a lapse in the logs. This tells an old one from one that goes on."""

from collections.abc import Sequence
from datetime import date, timedelta

from bot.rules.audit import Finding, Kind
from bot.rules.logs import DecisionLog
from bot.rules.wording import count

_FROM_LOGS = (Kind.IGNORED, Kind.UNSATISFIABLE, Kind.DEFERRED)
_OLD_AFTER = timedelta(weeks=4)


def why_old(finding: Finding, logs: Sequence[DecisionLog], day: date) -> str | None:
    cited = {evidence.file for evidence in finding.evidence}
    last = max((log.date for log in logs if log.name in cited), default=None)
    if finding.kind not in _FROM_LOGS or last is None or day - last <= _OLD_AFTER:
        return None
    since = sum(log.date > last for log in logs)
    return f"last seen {count((day - last).days // 7, 'weeks')} ago, {count(since, 'plans')} since"
