"""What continuous integration reports about a commit."""

from dataclasses import dataclass, field

from tests.support.github.threads import Stamped


@dataclass(eq=False)
class WorkflowRun(Stamped):
    """One run of a workflow file. Its id is also its check suite's."""

    sha: str
    path: str
    event: str = "pull_request"
    jobs: list["CheckRun"] = field(default_factory=list)
    has_more_jobs: bool = False
    """Some have yet to be queued, and so have no check run."""
    held_at: str | None = None
    """`queued`, or `action_required` while it awaits approval. Its first job ends that."""

    @property
    def conclusion(self) -> str | None:
        if self.held_at and not self.jobs:
            return None if self.held_at == "queued" else self.held_at
        conclusions = {job.name: job.conclusion for job in self.jobs}.values()
        if self.has_more_jobs or None in conclusions:
            return None
        if not conclusions:
            return "startup_failure"
        if set(conclusions) == {"skipped"}:
            return "skipped"
        return "success" if set(conclusions) <= {"success", "neutral", "skipped"} else "failure"


@dataclass(eq=False)
class CheckRun(Stamped):
    sha: str
    name: str
    conclusion: str | None
    run: WorkflowRun | None = field(default=None, repr=False)
    """None if it comes from an App other than Actions."""


@dataclass(eq=False)
class Status(Stamped):
    sha: str
    context: str
    state: str
