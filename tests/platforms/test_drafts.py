import pytest

from bot.platforms import PLATFORMS
from bot.platforms.base import Article, first_emoji
from bot.settings.content import Domain

DEVTO = PLATFORMS["devto"]


def escaped(body, renderer):
    site = {"platform": "site", "generator": renderer}
    domain = Domain(**{"platform": renderer, "username": "a"} if renderer in PLATFORMS else site)
    return domain.destination.escape_body(body, domain)


@pytest.mark.parametrize(
    ("renderer", "body", "shown"),
    [
        ("devto", "a {{ x }}{{ y }} b {{", "a `{{ x }}{{ y }}` b `{{`"),
        ("devto", "`a`{{ x }}", "`a` `{{ x }}`"),
        ("devto", "{% embed https://a.example %}", "`{% embed https://a.example %}`"),
        ("devto", "```\n${{ x }}\n```", "```\n${{ x }}\n```"),
        ("devto", "Run:\n\n    a: ${{ x }}\n\nDone", "Run:\n\n```\na: ${{ x }}\n```\n\nDone"),
        ("devto", "Ask @ben, or a@b.example/@c", "Ask `@ben`, or a@b.example/@c"),
        ("qiita", "{{ x }} と @types/node", "{{ x }} と `@types/node`"),
        ("zenn", "{{ x }} @ben", "{{ x }} @ben"),
        ("jekyll", "{% if a %} {{", '{% raw %}{% if a %}{% endraw %} {{ "{{" }}'),
        ("eleventy", "{% endraw %}", '{{ "{%" }} endraw %}'),
        ("hugo", "`{{< ref a >}}` {{% b %}} {{ c }}", "`{{</* ref a */>}}` {{%/* b */%}} {{ c }}"),
        ("hugo", "{{</* a */>}} {{<", "{{</* a */>}} {{ <"),
    ],
)
def test_a_models_text_stays_text(renderer, body, shown):
    assert escaped(body, renderer) == shown


@pytest.mark.parametrize("renderer", ["devto", "qiita"])
@pytest.mark.parametrize(
    "code",
    [
        "    @app.route('/')\n    def home(): ...",
        "````md\n```py\n@app.route('/')\n```\n````",
        "<pre>\n@app.route('/')\n</pre>",
    ],
)
def test_a_decorator_in_code_is_no_mention(renderer, code):
    assert escaped(f"@a\n\n{code}\n\n@b", renderer) == f"`@a`\n\n{code}\n\n`@b`"


@pytest.mark.parametrize(
    ("code", "sent"),
    [
        ("````md\n```\n{{ x }}\n```\n````", "~~~md\n```\n{{ x }}\n```\n~~~"),
        ("<pre>\n{{ x }}\n</pre>", "<pre>\n{% raw %}{{ x }}{% endraw %}\n</pre>"),
        ("    {% embed a %}", "```\n{% embed a %}\n```"),
    ],
)
def test_liquid_in_any_kind_of_code_is_shown_as_it_was_written(code, sent):
    assert escaped(code, "devto") == DEVTO.repair_body(sent) == sent
    assert not DEVTO.body_problems(sent)


@pytest.mark.parametrize(
    "typed",
    [
        *(f"{{% {name} a %}}" for name in ("medium", "glitch", "reddit", "tweet")),
        "{% raw %}{{ x }} {% if a %}{% endraw %}",
    ],
)
def test_the_owners_own_tags_are_sent_as_typed(typed):
    assert (DEVTO.repair_body(typed), DEVTO.body_problems(typed)) == (typed, [])
    assert escaped(typed, "devto").startswith("`{%")


def test_liquid_that_a_lone_backtick_leaves_outside_code_is_refused():
    article = Article("slug", "Title", escaped("A ` and {{ x }}", "devto"))
    (problem,) = DEVTO.problems(article)
    assert "lone backtick" in problem


@pytest.mark.parametrize(
    ("platform", "tags"),
    [
        ("devto", ("csharp", "cpp", "c", "dotnet")),
        ("zenn", ("csharp", "cpp", "c", "dotnet", "nodejs")),
        ("qiita", ("c#", "c++", "c", ".net", "node.js")),
    ],
)
def test_tags_keep_their_meaning(platform, tags):
    assert PLATFORMS[platform].fit_tags(["C#", "Ｃ＋＋", "c", "C", ".NET", "Node.js"]) == tags


@pytest.mark.parametrize(
    ("given", "sent"),
    [("→", "📝"), ("", "📝"), ("🧭🐘", "🧭"), ("🇯🇵", "🇯🇵"), ("1️⃣", "1️⃣"), ("👩‍💻", "👩‍💻")],
)
def test_zenn_gets_one_real_emoji(given, sent):
    assert first_emoji(given) == sent
    article = Article("slug", "Title", "Body", emoji=given)
    assert bool(PLATFORMS["zenn"].problems(article)) == (given != sent)
