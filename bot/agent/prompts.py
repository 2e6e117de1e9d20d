"""Renders a role's prompt from its template, or from the owner's override of it."""

import re
import traceback
from dataclasses import dataclass

from jinja2 import FunctionLoader, StrictUndefined, TemplateSyntaxError, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from bot.assets import asset
from bot.errors import InputError

_PARTS = ("system", "prompt")
_REMEDY = "Mend the template, or delete your copy to use the built-in one."


@dataclass(frozen=True)
class Prompt:
    """A rendered template: the system prompt and the first user message."""

    system: str
    prompt: str


def render(name: str, /, override: str | None, **values: object) -> Prompt:
    """Renders the template `prompts/NAME.md`, with the owner's override if there is one.

    A template has the blocks `system` and `prompt`. An override replaces the blocks that it has,
    and may call `super()` in them. An override without blocks replaces `system`.
    """
    own = f"prompts/{name}.md"
    built_in = f"{own} (built in)"
    # Each part is rendered through a layout that holds only its block. What is put before a
    # template stays on its first line, so that an error's line is the line in the file.
    sources = {part: _block(part, "") for part in _PARTS}
    sources[built_in] = "{% extends _layout %}" + asset(own).read_text(encoding="utf-8")
    environment = _environment(sources)
    top = built_in if override is None else own
    try:
        if override is not None:
            blocks = _as_blocks(override, environment.parse(override, own, own), own)
            sources[own] = f"{{% extends {built_in!r} %}}{blocks}"
        template = environment.get_template(top)
        parts = {part: template.render(values, _layout=part).strip() for part in _PARTS}
    except InputError:
        raise
    except Exception as error:  # an expression in a template can raise anything
        raise _input_error(error, (own, built_in), top) from error
    for part, text in parts.items():
        if not text:
            raise InputError(f"the {part} part is empty", where=f"{top}:1", remedy=_REMEDY)
    return Prompt(**parts)


def check_override(name: str, override: str) -> None:
    """Raises InputError if an owner's template has bad syntax or blocks, as `render` would."""
    own, environment = f"prompts/{name}.md", _environment({})
    try:
        blocks = _as_blocks(override, environment.parse(override, own, own), own)
        environment.compile(blocks, own, own)
    except TemplateSyntaxError as error:
        raise _input_error(error, (own,), own) from error


def quoted(text: object, tag: str) -> str:
    """Wraps untrusted text in a tag that the text can't close. Nothing else in it is changed."""
    lookalike = re.compile(rf"<(?=[\s/]*{re.escape(tag)}(?![\w-]))", re.IGNORECASE)
    inert = lookalike.sub("&lt;", str(text)).removesuffix("\n")
    return f"<{tag}>\n{inert}\n</{tag}>"


def _environment(sources: dict[str, str]) -> ImmutableSandboxedEnvironment:
    environment = ImmutableSandboxedEnvironment(
        loader=FunctionLoader(lambda key: (sources[key], key, None) if key in sources else None),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["quoted"] = quoted
    return environment


def _block(name: str, body: str) -> str:
    return f"{{% block {name} %}}{body}{{% endblock %}}"


def _as_blocks(source: str, tree: nodes.Template, path: str) -> str:
    """Returns an override as a template made of blocks.

    Raises for what Jinja would drop in silence: a misspelt block, or text outside the blocks.
    """
    blocks = list(tree.find_all(nodes.Block))
    if not blocks:
        return _block("system", source)
    for block in blocks:
        if block.name not in _PARTS:
            what = f"there is no block named {block.name}"
            raise InputError(what, where=f"{path}:{block.lineno}", remedy="Use system or prompt.")
    for output in tree.body:
        for node in output.nodes if isinstance(output, nodes.Output) else ():
            if not isinstance(node, nodes.TemplateData) or node.data.strip():
                what = "text outside a block would never be sent"
                raise InputError(what, where=f"{path}:{node.lineno}", remedy="Move it into one.")
    return source


def _input_error(error: Exception, paths: tuple[str, ...], top: str) -> InputError:
    """Turns a template's error into an InputError that names the file and line."""
    if isinstance(error, TemplateSyntaxError):
        where = f"{error.filename or top}:{error.lineno}"
        return InputError(error.message or "bad syntax", where=where, remedy=_REMEDY)
    frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename in paths]
    where = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else top
    return InputError(str(error), where=where, remedy=_REMEDY)
