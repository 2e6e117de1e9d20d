"""The table of platforms on which a domain's articles are published.

The settings, the roles, `doctor` and the workflows' secrets all read this table. Every command
loads it, so a platform's module imports slow libraries only inside its functions.
"""

from importlib import import_module

from bot.platforms.base import Platform

# Each is a module of this package that defines `PLATFORM`. Its name is the value of the setting.
_MODULES = (
    "devto",
    "qiita",
    "zenn",
    "site",
)

PLATFORMS: dict[str, Platform] = {
    name: import_module(f"{__name__}.{name}").PLATFORM for name in _MODULES
}

NO_PLATFORM = Platform(label="a blog")
"""The rules for the drafts of a domain that names no platform."""

KEY_VARIABLES = tuple(each.key_variable for each in PLATFORMS.values() if each.key_variable)
"""The names of the platforms' secrets, which the workflows hand to the roles."""
