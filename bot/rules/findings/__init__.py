"""What an audit can find, with one module for each family of findings."""

from bot.rules.findings.finding import Evidence, Finding, Kind

__all__ = ["Evidence", "Finding", "Kind"]
