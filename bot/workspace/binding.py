"""What binds the agents: the files of the default branch as it is now."""

from dataclasses import dataclass
from pathlib import Path

from bot.text.decode import Document, read_document


@dataclass(frozen=True)
class Binding:
    """Reads rules, settings, prompts, stock and `repos.txt`. Paths are relative to `root`."""

    root: Path

    def has(self, path: str) -> bool:
        return (self.root / path).is_file()

    def document(self, path: str) -> Document:
        return read_document(self.root / path)

    def glob(self, pattern: str) -> list[str]:
        """The paths of the files that match `pattern`, in name order."""
        found = (path for path in self.root.glob(pattern) if not path.is_dir())
        return sorted(path.relative_to(self.root).as_posix() for path in found)
