"""Keeps an article's text from being run as a template, or pinging anyone, where it is shown."""

import re
from collections.abc import Callable

from markdown_it import MarkdownIt
from markdown_it.token import Token

_LIQUID = re.compile(r"\$?\{\{+[^`\n]{0,200}?\}\}+|\{%[^`\n]{0,200}?%\}|\$?\{[{%]+")
_MENTION = re.compile(r"(?<![^\s(（、。])@[a-z][\w-]*(?:/[\w-]+)?", re.IGNORECASE | re.ASCII)
# Dev.to finds code by pairing these marks across the whole text, before it parses any Markdown.
_CODE = r"~~~.*?~~~|```.*?```|``.+?``|`.+?`"
_HTML_CODE = r"<pre\b[^<>]*>.*?</pre>|<code\b[^<>]*>.*?</code>"
_RAW = r"\{%\s*raw\s*%\}.*?\{%\s*endraw\s*%\}"
_NOT_RUN = re.compile(f"({_CODE}|{_RAW})", re.DOTALL)
_SHOWN = re.compile(f"({_CODE}|{_HTML_CODE})", re.DOTALL)
_SHOWN_OR_RAW = re.compile(f"({_CODE}|{_HTML_CODE}|{_RAW})", re.DOTALL)
_DEVTO_TAG = re.compile(
    r"\{%\s*(?:end)?(?:embed|link|post|user|tag|comment|card|cta|details|collapsible|spoiler|katex"
    r"|github|gist|youtube|vimeo|twitter|codepen|codesandbox|jsfiddle|replit|stackblitz|asciinema"
    r"|speakerdeck|slideshare|spotify|wikipedia|stackoverflow|organization|agent_session|raw"
    r"|medium|glitch|reddit|tweet|twitter_timeline|instagram|bluesky|soundcloud|bandcamp|twitch"
    r"|podcast|blogcast|loom|kotlin|runkit|jsitor|dotnetfiddle|stackexchange|devcomment|org|poll"
    r"|forem|huggingface|netlify|user_subscription)\b.*%\}"
)
_SHORTCODE = re.compile(r"\{\{([<%])(?!/\*)(?:((?:(?!\{\{[<%]).){0,2000}?)([>%])\}\})?", re.DOTALL)


def as_text(body: str, renderer: str | None) -> str:
    """A model's Markdown, changed so that `renderer` shows all of it and acts on none of it."""
    if renderer == "devto":
        return _in_backticks(_MENTION, _in_backticks(_LIQUID, _with_safe_code(body)))
    if renderer == "qiita":
        return _in_backticks(_MENTION, body)
    if renderer in ("jekyll", "eleventy"):  # these run Liquid inside code too
        return _LIQUID.sub(_as_raw, body)
    return _SHORTCODE.sub(_commented_out, body) if renderer == "hugo" else body


def without_stray_liquid(body: str) -> str:
    """For a draft that the owner may have edited. Dev.to's own tags, such as `embed`, stay."""
    return _in_backticks(_LIQUID, _with_safe_code(body), _SHOWN_OR_RAW, _DEVTO_TAG.fullmatch)


def has_stray_liquid(body: str) -> bool:
    return not all(map(_DEVTO_TAG.fullmatch, _live_liquid(body)))


def _live_liquid(body: str) -> list[str]:
    return [tag for prose in _NOT_RUN.split(body)[::2] for tag in _LIQUID.findall(prose)]


def _in_backticks(
    pattern: re.Pattern[str],
    body: str,
    code: re.Pattern[str] = _SHOWN,
    keep: Callable[[str], object] = lambda text: False,
) -> str:
    def quoted(run: re.Match[str]) -> str:
        if all(map(keep, pattern.findall(run[0]))):
            return run[0]
        # Backticks that touch another pair would be read as one longer mark.
        before = " " if run.start() == 0 and run.string is not parts[0] else ""
        after = " " if run.end() == len(run.string) and run.string is not parts[-1] else ""
        return f"{before}`{run[0]}`{after}"

    parts = _prose_and_code(body, code)
    runs = re.compile(f"(?:{pattern.pattern})+", pattern.flags)
    return "".join(part if n % 2 else runs.sub(quoted, part) for n, part in enumerate(parts))


def _prose_and_code(body: str, code: re.Pattern[str]) -> list[str]:
    """The body in pieces. Every second one is a code block, or a match of `code`."""
    lines, parts, position = re.split(r"(?<=\n)", body), [], 0
    for _, start, end in _code_blocks(body):
        block = "".join(lines[start:end]).removesuffix("\n")
        parts += [*code.split("".join(lines[position:start])), block]
        position = end - 1
        lines[position] = "\n" if lines[position].endswith("\n") else ""
    return parts + code.split("".join(lines[position:]))


def _code_blocks(body: str) -> list[tuple[Token, int, int]]:
    """Each block with its range of lines. A lone carriage return starts no line."""
    tokens = MarkdownIt().disable("inline").parse(re.sub(r"\r(?!\n)", " ", body))
    return [(t, t.map[0], t.map[1]) for t in tokens if t.type in ("fence", "code_block") and t.map]


def _with_safe_code(body: str) -> str:
    """Rewrites code whose Liquid Dev.to would run: indented, in a longer fence, or in HTML."""
    lines = body.split("\n")
    for token, start, end in reversed(_code_blocks(body)):
        if not _live_liquid("\n".join(lines[start:end])):
            continue
        fence = "~~~" if "```" in token.content else "```"
        if token.type == "code_block":
            code = token.content.rstrip("\n").split("\n")
            margin = lines[start].rstrip("\r").removesuffix(code[0]).expandtabs(4)[:-4]
            lines[start:end] = [margin + line for line in (fence, *code, fence)]
        elif fence not in token.content:
            for at in (start, end - 1):
                lines[at] = re.sub(f"{token.markup}+", fence, lines[at], count=1)
    parts = _prose_and_code("\n".join(lines), _SHOWN_OR_RAW)
    return "".join(
        _with_raw_liquid(part) if n % 2 and part.startswith("<") else part
        for n, part in enumerate(parts)
    )


def _with_raw_liquid(html: str) -> str:
    parts = _NOT_RUN.split(html)
    return "".join(part if n % 2 else _LIQUID.sub(_as_raw, part) for n, part in enumerate(parts))


def _as_raw(tag: re.Match[str]) -> str:
    if tag[0].endswith("}") and "endraw" not in tag[0]:
        return f"{{% raw %}}{tag[0]}{{% endraw %}}"
    return re.sub(r"\{[{%]+", r'{{ "\g<0>" }}', tag[0])


def _commented_out(shortcode: re.Match[str]) -> str:
    """Hugo shows `{{</* x */>}}` as `{{< x >}}`. An opening that is never closed gets a space."""
    opening, inside, closing = shortcode.groups()
    return f"{{{{{opening}/*{inside}*/{closing}}}}}" if closing else f"{{{{ {opening}"
