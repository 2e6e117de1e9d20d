"""Keeps an article's text from being run as a template, or pinging anyone, where it is shown."""

import re
from collections.abc import Callable

from markdown_it import MarkdownIt

_LIQUID = re.compile(r"\$?\{\{+[^`\n]{0,200}?\}\}+|\{%[^`\n]{0,200}?%\}|\$?\{[{%]+")
_MENTION = re.compile(r"(?<![^\s(（、。])@[a-z][\w-]*(?:/[\w-]+)?", re.IGNORECASE | re.ASCII)
# Dev.to finds code by pairing these marks across the whole text, before it parses any Markdown.
_CODE = re.compile(r"(~~~.*?~~~|```.*?```|``.+?``|`.+?`)", re.DOTALL)
_DEVTO_TAG = re.compile(
    r"\{%\s*(?:end)?(?:embed|link|post|user|tag|comment|card|cta|details|collapsible|spoiler|katex"
    r"|github|gist|youtube|vimeo|twitter|codepen|codesandbox|jsfiddle|replit|stackblitz|asciinema"
    r"|speakerdeck|slideshare|spotify|wikipedia|stackoverflow|organization|agent_session)\b.*%\}"
)
_SHORTCODE = re.compile(r"\{\{([<%])(?!/\*)(?:((?:(?!\{\{[<%]).){0,2000}?)([>%])\}\})?", re.DOTALL)


def as_text(body: str, renderer: str | None) -> str:
    """A model's Markdown, changed so that `renderer` shows all of it and acts on none of it."""
    if renderer == "devto":
        return _in_backticks(_MENTION, _in_backticks(_LIQUID, _with_fences(body)))
    if renderer == "qiita":
        return _in_backticks(_MENTION, body)
    if renderer in ("jekyll", "eleventy"):  # these run Liquid inside code too
        return _LIQUID.sub(_as_raw, body)
    return _SHORTCODE.sub(_commented_out, body) if renderer == "hugo" else body


def without_stray_liquid(body: str) -> str:
    """For a draft that the owner may have edited. Dev.to's own tags, such as `embed`, stay."""
    return _in_backticks(_LIQUID, _with_fences(body), keep=_DEVTO_TAG.fullmatch)


def has_stray_liquid(body: str) -> bool:
    tags = (tag for prose in _CODE.split(body)[::2] for tag in _LIQUID.findall(prose))
    return not all(map(_DEVTO_TAG.fullmatch, tags))


def _in_backticks(
    pattern: re.Pattern[str], body: str, keep: Callable[[str], object] = lambda text: False
) -> str:
    def quoted(run: re.Match[str]) -> str:
        if all(map(keep, pattern.findall(run[0]))):
            return run[0]
        # Backticks that touch another pair would be read as one longer mark.
        before = " " if run.start() == 0 and run.string is not parts[0] else ""
        after = " " if run.end() == len(run.string) and run.string is not parts[-1] else ""
        return f"{before}`{run[0]}`{after}"

    parts = _CODE.split(body)
    runs = re.compile(f"(?:{pattern.pattern})+", pattern.flags)
    return "".join(part if n % 2 else runs.sub(quoted, part) for n, part in enumerate(parts))


def _with_fences(body: str) -> str:
    """Fences each indented code block that holds Liquid: Dev.to doesn't take those for code."""
    lines = body.split("\n")
    for token in reversed(MarkdownIt().disable("inline").parse(body)):
        if token.type == "code_block" and token.map and has_stray_liquid(token.content):
            code = token.content.rstrip("\n").split("\n")
            margin = lines[token.map[0]].removesuffix(code[0]).expandtabs(4)[:-4]
            lines[slice(*token.map)] = [margin + line for line in ("```", *code, "```")]
    return "\n".join(lines)


def _as_raw(tag: re.Match[str]) -> str:
    if tag[0].endswith("}") and "endraw" not in tag[0]:
        return f"{{% raw %}}{tag[0]}{{% endraw %}}"
    return re.sub(r"\{[{%]+", r'{{ "\g<0>" }}', tag[0])


def _commented_out(shortcode: re.Match[str]) -> str:
    """Hugo shows `{{</* x */>}}` as `{{< x >}}`. An opening that is never closed gets a space."""
    opening, inside, closing = shortcode.groups()
    return f"{{{{{opening}/*{inside}*/{closing}}}}}" if closing else f"{{{{ {opening}"
