"""Made-up stock, and scripted models that answer from what their prompt really holds."""

import itertools
import json
import re

from tests.support.model import submit

DATA = "domains/blog/data"
_WORDS = (
    "amber birch cedar delta ember fjord grove harbor iris jade kelp lagoon maple nectar onyx "
    "pearl quartz river sable tundra umber vale willow xenon yarrow zephyr acorn basalt coral dune "
    "elm fern garnet heath ivory juniper kiln lichen moss nickel opal pine quill reed slate thorn"
).split()


def titles(count):
    """No two are near repeats."""
    pairs = itertools.islice(itertools.combinations(_WORDS, 2), count)
    return [f"{first.capitalize()} {second}" for first, second in pairs]


def note(title, format=None, tags=("git",), text="Some notes."):
    fields = {"title": title, "tags": list(tags)} | ({"format": format} if format else {})
    return f"---\n{json.dumps(fields, ensure_ascii=False)}\n---\n{text}\n"


def stock(how_to=6, failure_story=0, domain="blog", text="Some notes."):
    formats = ["how-to"] * how_to + ["failure-story"] * failure_story
    return {
        f"domains/{domain}/stock/n{number:04}.md": note(title, format, text=text)
        for number, (title, format) in enumerate(zip(titles(len(formats)), formats, strict=True))
    }


def prompt_of(request):
    content = request["messages"][0]["content"]
    return content if isinstance(content, str) else content[0]["text"]


def choice(id, title, format=""):
    return {"stock": id, "title": title, "format": format, "tags": [], "angle": ""}


def planner(stories=0):
    """Picks that many failure stories from the shortlist, and how-tos for the rest."""

    def reply(request):
        rows = re.findall(r"^(\S+) \| (.+?) \| (.+?) \|", prompt_of(request), re.MULTILINE)
        count = int(re.search(r"Choose (\d+) topics", prompt_of(request))[1])
        told, other = (
            [r for r in rows if (r[2] == "failure-story") == side] for side in (True, False)
        )
        chosen = [*told[:stories], *other, *told[stories:]][:count]
        return submit(topics=[choice(*row) for row in chosen], explanation="They fit.")

    return reply


def writer(**changes):
    def reply(request):
        title = re.search(r"^Title: (.+)", prompt_of(request), re.MULTILINE)[1]
        article = {"title": title, "description": "A summary.", "body": f"All about {title}."}
        return submit(**article | {"tags": ["dev ops"], "emoji": "🧭", "sources": []} | changes)

    return reply


def settings(platforms=None, more="", **domain):
    """A model writes, and code plans unless `more` says otherwise."""
    keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in domain.items())
    model = more or '[model]\nstrategist = "none"\n'
    return f"{model}{platforms.settings if platforms else ''}[domains.blog]\n{keys}"
