"""The forms in which people write a repository's address."""

import re


def repository_name(address: str, host: str = "github.com") -> str | None:
    """`owner/name`, if the address is that, or its web, git or SSH form on `host`."""
    site = rf"(?:www\.|ssh\.)?{re.escape(host)}"
    scheme = r"(?:https?|ssh|git|git\+ssh|git\+https)://(?:[^@/]+@)?"
    prefix = rf"{scheme}{site}(?::22|:443)?/|(?:ssh://)?(?:git@)?{site}(?::/?|/)"
    pattern = rf"(?:{prefix})?(\w[\w-]*/[\w.-]+?)(?:\.git)?/?"
    found = re.fullmatch(pattern, address.strip(), re.IGNORECASE)
    return found[1] if found else None
