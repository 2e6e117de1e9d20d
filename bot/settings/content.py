"""The settings of the content pipeline: domains, platforms, and the roles that plan and write."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from bot.settings.table import (
    AMOUNT,
    ANY_CASE,
    NAMES,
    OR_NONE,
    WHOLE,
    Cap,
    Count,
    Name,
    Positive,
    Table,
    Url,
)

Source = Literal["devto", "qiita", "zenn", "ga4"]
Platform = Literal["devto", "qiita", "zenn", "site"]
Generator = Literal["hugo", "jekyll", "eleventy", "other"]
# The name must say that it is a secret, as that is how its value is kept out of every log.
SecretVariable = Annotated[str, Field(pattern=r"^[A-Z][A-Z0-9_]*_(KEY|TOKEN)(_[A-Z0-9_]+)?$")]

_KEY_VARIABLES = {"devto": "DEVTO_API_KEY", "qiita": "QIITA_TOKEN"}


class Domain(Table):
    language: Annotated[Name, ANY_CASE] = "en"
    cadence: Annotated[Literal["weekly", "daily"], ANY_CASE] = "weekly"
    topics: Annotated[int, Field(ge=1, le=20), WHOLE] = 5
    platform: Annotated[Platform | None, ANY_CASE, OR_NONE] = None
    sources: Annotated[tuple[Annotated[Source, ANY_CASE], ...], NAMES] | None = None
    publish: Annotated[Literal["off", "draft", "live"], ANY_CASE] = "off"
    key_variable: SecretVariable | None = None
    username: Annotated[str, Field(pattern=r"^[\w.-]+$")] | None = None
    ga4_property: Annotated[str, Field(pattern=r"^\d+$")] | None = None
    feed: Annotated[Url | None, OR_NONE] = None
    repository: Annotated[Name | None, OR_NONE] = None
    branch: Name = "main"
    folder: Annotated[str, Field(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*$")] = "content/posts"
    generator: Annotated[Generator | None, ANY_CASE] = None
    ai_disclosure_level: Annotated[Literal["fully_autonomous", "some_ai"], ANY_CASE] = (
        "fully_autonomous"
    )

    @property
    def renderer(self) -> str | None:
        """What turns a post into a page: the platform, or a static site's generator."""
        if self.platform != "site":
            return self.platform
        is_jekyll = any(part.startswith("_") for part in self.folder.split("/"))
        return self.generator or ("jekyll" if is_jekyll else "hugo")

    @property
    def metric_sources(self) -> tuple[Source, ...]:
        """As given, or else the platform itself and GA4 if it has a property."""
        if self.sources is not None:
            return self.sources
        own: tuple[Source, ...] = (
            (self.platform,) if self.platform and self.platform != "site" else ()
        )
        return (*own, "ga4") if self.ga4_property else own

    def key_variable_for(self, platform: str) -> str:
        return self.key_variable or _KEY_VARIABLES[platform]

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        sources, publishes = set(self.metric_sources), self.publish != "off"
        faults = {
            "`publish` needs a `platform`": publishes and not self.platform,
            f'{self.platform} has no drafts, so `publish` must be "off" or "live"': (
                self.publish == "draft" and self.platform in ("qiita", "site")
            ),
            "publishing there needs a `repository`": (
                publishes and self.platform in ("zenn", "site") and not self.repository
            ),
            "Zenn needs a `username`": (
                ("zenn" in sources or (publishes and self.platform == "zenn")) and not self.username
            ),
            "GA4 needs a `ga4_property`": "ga4" in sources and not self.ga4_property,
            "GA4 alone needs a `feed` for titles and dates": sources == {"ga4"} and not self.feed,
            "a domain reads one platform, and GA4 beside it": len(sources - {"ga4"}) > 1,
        }
        for fault in (text for text, applies in faults.items() if applies):
            raise ValueError(fault)
        return self


class Platforms(Table):
    devto_url: Url = "https://dev.to/api"
    qiita_url: Url = "https://qiita.com/api/v2"
    zenn_url: Url = "https://zenn.dev/api"
    ga4_url: Url = "https://analyticsdata.googleapis.com/v1beta"
    telegram_url: Url = "https://api.telegram.org"
    timeout_seconds: Positive = 30


class Strategist(Table):
    minutes: Positive = 5
    stale_after_days: Count = 2


class Marketer(Table):
    max_turns: Count = 12
    minutes: Positive = 10
    max_searches: Cap = 5
    max_fetches: Cap = 5
    max_waiting: Count = 10
    notice_hours: Annotated[float, Field(ge=0, le=720), AMOUNT] = 6
