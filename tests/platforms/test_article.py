import pytest

from bot.platforms.article import Article, fit_emoji, fit_tags, problems
from bot.platforms.templating import as_text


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
    assert as_text(body, renderer) == shown


def test_liquid_that_a_lone_backtick_leaves_outside_code_is_refused():
    article = Article("slug", "Title", as_text("A ` and {{ x }}", "devto"))
    (problem,) = problems(article, "devto")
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
    assert fit_tags(["C#", "Ｃ＋＋", "c", "C", ".NET", "Node.js"], platform) == tags


@pytest.mark.parametrize(
    ("given", "sent"),
    [("→", "📝"), ("", "📝"), ("🧭🐘", "🧭"), ("🇯🇵", "🇯🇵"), ("1️⃣", "1️⃣"), ("👩‍💻", "👩‍💻")],
)
def test_zenn_gets_one_real_emoji(given, sent):
    assert fit_emoji(given) == sent
    assert bool(problems(Article("slug", "Title", "Body", emoji=given), "zenn")) == (given != sent)
