"""Every file that an owner writes, as editors save it and people type it. The data is made up."""

import json
from datetime import date
from fractions import Fraction

import pytest

from bot.admin.domain_folder import read_folder
from bot.admin.importer.batch import Batch
from bot.admin.importer.options import ImportOptions
from bot.admin.importer.source import read_rows
from bot.content.stock import Stock
from bot.errors import InputError
from bot.fixes.name_guard import guarded_because
from bot.fixes.repos import RepoEntry, read_repos
from bot.settings.load import load_settings, parse_settings
from bot.tasks.task import Task
from bot.text.decode import read_document
from bot.workspace.binding import Binding
from tests.support.site import write_files

DAY = date(2026, 5, 14)
METRICS = "data/article-performance.jsonl"
LOG = "data/strategist-2026-05-14.md"
ROW = {"date": "2026-05-14", "id": "a", "title": "Café", "views": 1500}

CLEAN = {
    "strategy.md": (
        "# Café\n\n```rule\nid: a\nmetric: reactions / views\nbelow: 1.5%\nmin_views: 1500\n```\n"
    ),
    "repos.txt": "# Café\nowner/app main auto-merge\n",
    "countersign.toml": '[author]\nname = "Café"\nemail = "a@example.com"\n[budget]\nday = 1.5\n',
    "domains/blog/stock/a.md": "---\ntitle: Café\nformat: how-to\ntags: [git, ci]\n---\nText.\n",
    "task.md": "---\nkind: bug\ntitle: Café\nadded: 2026-05-14\ntags: [git, ci]\n---\nText.\n",
    LOG: (
        "---\ndate: 2026-05-14\ntopics:\n- {title: Café, tags: [git]}\nrules:\n"
        "- id: a\n  hash: h\n  state: fired\n  in_force: true\n  decision: not-due\n---\n"
    ),
    METRICS: json.dumps(ROW, ensure_ascii=False) + "\n",
    "export.tsv": "date\tid\ttitle\tviews\n2026-05-14\ta\tCafé\t1500\n",
}
RIGHT = {
    "strategy.md": ("Café", Fraction(3, 200), 1500),
    "repos.txt": [("owner/app", "main", "auto-merge", None)],
    "countersign.toml": ("Café", 1.5),
    "domains/blog/stock/a.md": ("Café", "how-to", ("git", "ci")),
    "task.md": ("Café", "bug", DAY, ("git", "ci")),
    LOG: (DAY, "Café", ("git",), "fired", "not-due", "decision"),
    METRICS: ("Café", [DAY], [1500]),
    "export.tsv": [("Café", DAY, 1500)],
}
_, REPOS, SETTINGS, STOCK, TASK, _, _, EXPORT = CLEAN

SAVED = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-unmarked": lambda text: text.encode("utf-16-le"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "no-last-newline": lambda text: text.rstrip().encode(),
    "blank-lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "tabs": lambda text: text.replace(": ", ":\t").replace(" = ", "\t=\t").encode(),
}
TYPED = [
    ("strategy.md", "below: 1.5%", "Below: 1,5 %"),
    ("strategy.md", "below: 1.5%", 'BELOW: "0.015"'),
    ("strategy.md", "min_views: 1500", "Min Views: 1.500"),
    ("strategy.md", "1500", "１，５００"),
    ("strategy.md", " ", "\u00a0"),
    ("strategy.md", "below: 1.5%", "below：“1,5 %”"),
    ("strategy.md", "```rule", "\ufeff```rule"),
    (REPOS, "# Café", "Nightly hunt\nURL/path;Branch;Mode"),
    (REPOS, "# Café", "sep=;\nWhat we hunt at night"),
    (REPOS, " main auto-merge", " | “main” | auto–merge\u200b"),
    (REPOS, "owner/app main", "\ufeffowner/app、main"),
    (REPOS, "owner/app", "ssh://git@ssh.github.com:443/owner/app.git"),
    (REPOS, "owner/app", "git+ssh://git@github.com:22/owner/app"),
    (REPOS, "owner/app", "www.github.com/owner/app"),
    (STOCK, "[git, ci]", "#git #ci"),
    (STOCK, "[git, ci]", "[git、ci]"),
    (STOCK, "[git, ci]", "[“git”,\u00a0“ci”]"),
    (STOCK, "[git, ci]", "\n\u3000-\u3000git\n\u3000- ci"),
    (STOCK, "how-to", "“how-to”"),
    (STOCK, ": ", "："),
    (STOCK, "---\n", "---\u00a0\n"),
    (STOCK, "---\ntitle", "\ufeff\ufeff---\ntitle"),
    (STOCK, "---\ntitle", "Notes\n=====\n\nBy me\n\n---\ntitle"),
    (LOG, "---\ndate", "# Plan\n\nBy me\n\n---\ndate"),
    (
        LOG,
        "topics:\n- {title: Café, tags: [git]}\nrules:",
        "topics：\n- {title: Café, tags: [git]}\nrules：",
    ),
    (REPOS, "# Café", "Repositories to hunt\n====="),
    (REPOS, "# Café", "URL\tBranch\tMode"),
    (REPOS, "# Café", "対象リポジトリ"),
    (REPOS, " main auto-merge", ";main;Auto_Merge"),
    (REPOS, " main auto-merge", ", main, auto-merge"),
    (REPOS, "owner/app", "git@github.com:owner/app.git"),
    (SETTINGS, " = ", "\u00a0=\u3000"),
    (SETTINGS, "[budget]\n", "\u200b[budget]\u202f# it's a day's\n\u00a0\n"),
    (SETTINGS, "[budget]\nday = 1.5", '[Budget]\nDAY = "1,5"'),
    (STOCK, "tags: [git, ci]", "Tags: git; ci"),
    (STOCK, "tags: [git, ci]", 'TAGS: "#git #ci"'),
    (STOCK, "---\ntitle: Café\n", "# Café\n\n---\n"),
    (TASK, "kind: bug", "Kind: Bug"),
    (TASK, "2026-05-14", "14/05/2026"),
    (TASK, "2026-05-14", "2026年5月14日"),
    (TASK, "[git, ci]", "git、ci"),
    (TASK, "---\nkind", "My task\n---\nkind"),
    (LOG, "---\ndate: 2026-05-14", "# Plan\n\n---\nDate: May 14, 2026"),
    (LOG, "rules:", "Rules:"),
    (LOG, "decision: not-due", "Decision: Not due"),
    (LOG, "fired\n  in_force: true", "Fired\n  In force: yes"),
    (LOG, "[git]", "git"),
    (METRICS, '"views": 1500', '"Views": "1,500"'),
    (METRICS, "2026-05-14", "14.5.2026"),
    (METRICS, "{", "Metrics for May\n// exported\n{"),
    (METRICS, "}", "},"),
    (EXPORT, "date\t", "Export for May\n\nDATE\t"),
    (EXPORT, "1500", "1 500"),
]


def read(root, name):
    """What the product's own reader makes of the file, in the terms of RIGHT."""
    path = root / name
    if name == REPOS:
        return [(r.name, r.branch, r.mode, r.problem) for r in read_repos(Binding(root))]
    if name == SETTINGS:
        settings = load_settings(path)
        return settings.author.name, settings.budget.day
    if name == STOCK:
        stock = Stock(Binding(root), "blog")
        (item,) = map(stock.read, stock.files)
        return item.title, item.format, item.tags
    if name == TASK:
        task = Task.parse(read_document(path).text, name)
        return task.title, task.kind, task.added, task.tags
    if name == EXPORT:
        batch = Batch(ImportOptions())
        batch.add(read_rows(path, {}))
        return [(row.title, row.date, row.views) for row in batch.readings.values()]
    folder = read_folder(root)
    if folder.set_aside:
        raise folder.set_aside[0]
    if name == METRICS:
        (item,) = folder.history.items
        return item.title, list(item.days), list(item.columns["views"])
    if name == LOG:
        (log,) = folder.logs
        (topic,), (rule,), (line,) = log.plan.topics, log.plan.rules, log.decision_lines
        key = log.lines[line - 1].partition(":")[0].strip().lower()
        return log.plan.date, topic.title, topic.tags, rule.state, rule.decision, key
    (rule,) = folder.strategy.rules
    return folder.strategy.sections[-1].title, rule.below, rule.min_views


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://github.com")  # only to read addresses

    def write(name, content):
        write_files(tmp_path, {"strategy.md": "", name: content})
        return tmp_path

    return write


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("name", CLEAN)
def test_however_it_is_saved(save, name, form):
    assert read(save(name, SAVED[form](CLEAN[name])), name) == RIGHT[name]


@pytest.mark.parametrize(("name", "clean", "typed"), TYPED)
def test_however_it_is_typed(save, name, clean, typed):
    assert clean in CLEAN[name]
    assert read(save(name, CLEAN[name].replace(clean, typed)), name) == RIGHT[name]


@pytest.mark.parametrize("name", [REPOS, STOCK, LOG, METRICS])
def test_with_an_upper_case_ending(save, name):
    stem, _, ending = name.rpartition(".")
    assert read(save(f"{stem}.{ending.upper()}", CLEAN[name]), name) == RIGHT[name]


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ('budget.alert_at = "75 %"', "budget.alert_at = 0.75"),
        ('budget.month = "1.234,5"', "budget.month = 1234.5"),
        ('hunt."Memory MB" = "8,192"', "hunt.memory_mb = 8192"),
        ('domains.a.cadence = "Daily "', 'domains.a.cadence = "daily"'),
        ('domains.a.language = "JA"', 'domains.a.language = "ja"'),
        ('domains.a.platform = "None"', "[domains.a]"),
        ('domains.a.sources = "DevTo"', 'domains.a.sources = ["devto"]'),
        ('timezone = "america/new york"', 'timezone = "America/New_York"'),
        ('timezone = "utc"', ""),
        ('budget.day = "$1,50"', "budget.day = 1.5"),
        ("budget.day = 0.125", 'budget.day = "0,125"'),
        ("budget.day = 1.1250", 'budget.day = "1,1250"'),
        ("budget.month = 1_500.0", "budget.month = 1500"),
        ("budget.alert_at = 1.000", "budget.alert_at = 1"),
        ("hunt.max_turns = 50.0", "hunt.max_turns = 50"),
        ("domains.a.branch = 1.10", 'domains.a.branch = "1.10"'),
        ('domains.a.language = "ｊａ"', 'domains.a.language = "ja"'),
        ('schedule.gate = "daily ９：００"', 'schedule.gate = "daily 09:00"'),
        ('parts = "Hunter, evolver"', 'parts = ["hunter", "evolver"]'),
        ('hunt.money_patterns = "a{1,2} b"', 'hunt.money_patterns = ["a{1,2} b"]'),
        ("hunt.agent_command = \"run -p 'a b'\"", 'hunt.agent_command = ["run", "-p", "a b"]'),
        ('hunt.has_ci = "No"', "hunt.has_ci = false"),
        ('schedule.gate = ["Mondays", "9:00"]', 'schedule.gate = "monday 09:00"'),
        ('github.repository = "git@github.com:o/a.git"', 'github.repository = "o/a"'),
    ],
)
def test_a_setting_as_it_is_typed(typed, clean):
    assert parse_settings(typed) == parse_settings(clean)


def test_an_odd_space_in_a_text_is_kept():
    assert parse_settings('domains.a.branch = "a\u3000b"').domains["a"].branch == "a\u3000b"


def test_no_model_in_any_case():
    assert parse_settings('model.name = "None"').model.for_role("evolver") is None


def test_a_model_and_its_price_in_any_case():
    price = "{input = 7, output = 1, cache_read = 1, cache_write = 1}"
    text = f'[model]\nname = "Claude-Opus-5-6"\nprices.CLAUDE-OPUS-5-6 = {price}'
    model = parse_settings(text).model
    assert model.for_role("evolver") == "claude-opus-5-6"
    assert model.price_of("claude-opus-5-6").input == 7


def test_a_bare_decimal_is_stored_as_a_plain_number():
    assert type(parse_settings("budget.day = 1.50").budget.day) is float


@pytest.mark.parametrize("typed", ["o/a", "git@github.com:o/a.git", "https://github.com/O/a"])
@pytest.mark.parametrize("listed", ["o/a", "github.com/o/a"])
def test_a_setting_finds_its_repository_in_any_form(typed, listed):
    text = f'[hunt]\nmoney_repos = "{typed}、b"\nrepos."{typed}".minutes = 1'
    hunt, repo = parse_settings(text).hunt, RepoEntry(line=1, typed=listed, name=listed, key="k")
    assert (bool(guarded_because(repo, hunt)), hunt.for_repo(repo.names).minutes) == (True, 1)
    assert hunt.unmatched(repo.names) == [("hunt.money_repos", "b")]


@pytest.mark.parametrize(
    "text",
    [
        "Fix the login\nIt broke.\n\n---\n\nRepo: acme/web\nSteps: open it\n\n---\n\nMore.",
        "Fix the login\n\nIt broke.\n\n---\nNotes: ask first\n---\n\nMore.",
        "Fix the login\n---\nOwner: me\nRepo: acme/web\n---\nMore.",
        "Fix the login\nA post starts so:\n```\n---\ntitle: Hello\n---\n```",
    ],
)
def test_prose_between_two_rules_stays_in_a_task(text):
    assert Task.parse(text, "t.md") == Task(title="Fix the login", notes=text)


def test_curly_quotes_in_a_pattern_are_part_of_it(save):
    require = "{tag: a, at_least: 1, title_matches: “.+”}"
    text = f"```rule\nid: a\nmetric: views\nbelow: 1\nrequire: {require}\n```"
    assert read_folder(save("strategy.md", text)).strategy.rules[0].require.title_matches == "“.+”"


def test_a_rule_with_a_decimal_comma_and_curly_quotes_is_the_same_rule(save):
    def rule(metric, tag):
        text = (
            f"```rule\nid: a\nmetric: {metric}\nbelow: 1\nrequire: {{tag: {tag}, at_most: 1}}\n```"
        )
        return read_folder(save("strategy.md", text)).strategy.rules[0].hash

    assert rule("views * 0,5", "“git”") == rule("views * 0.5", "git")


@pytest.mark.parametrize(
    ("typed", "title"), [("It's bug #12 again", "It's bug #12 again"), ("Bug # a remark", "Bug")]
)
def test_a_number_in_a_title_is_no_comment(save, typed, title):
    assert read(save(STOCK, f"---\ntitle: {typed}\n---\n"), STOCK)[0] == title


@pytest.mark.parametrize("typed", ["012345678901", "12345e678901"])
def test_a_logged_hash_that_looks_like_a_number_is_kept(save, typed):
    (log,) = read_folder(save(LOG, CLEAN[LOG].replace("hash: h", f"hash: {typed}"))).logs
    assert log.plan.rules[0].hash == typed


@pytest.mark.parametrize(
    "text",
    [
        "# Week 20\n\n---\nSummary: fine\nTopics: git and ci\n---\n",
        "# Week 20\n\n---\nNote: a: b\nRules: none\n---\n",
        "# Week 20\n\nOn Monday.\n\n---\nRules:\n- the floor: put off\n---\n",
        "# Week 20\n\nOn Monday.\n\n---\n\nTopics:\n- Caching\n\n---\n",
        "---\nTopics：キャッシュ\nRules：来週に持ち越し\n---\n",
    ],
)
def test_prose_between_two_rules_is_no_plan(save, text):
    (log,) = read_folder(save(LOG, text)).logs
    assert log.plan is None


def test_a_pasted_heading_names_the_same_section(save):
    root = save("strategy.md", "#\u00a0Exit\u00a0criteria\n")
    assert read_folder(root).strategy.sections[0].title == "Exit criteria"


def test_a_title_that_looks_like_a_number_is_kept_as_typed():
    assert Task.parse("---\ntitle: 3.10\n---\n", "t").title == "3.10"


@pytest.mark.parametrize(
    ("name", "clean", "typed", "says"),
    [
        ("strategy.md", "1.5%", "1,500", "Write 1500 or 1.5000"),
        (SETTINGS, "1.5", '"1.500"', "Write 1500 or 1.5000"),
        (SETTINGS, "1.5", "12.250", "Write 12250 or 12.2500"),
        ("strategy.md", "/ views", "/ views * 1.500", "Write 1500 or"),
        (METRICS, "1500", "1.500", "ambiguous.*Write 1500"),
        (SETTINGS, "1.5", '"80 %"', "not a percentage"),
        (SETTINGS, "1.5", "true", "should be a number"),
        (SETTINGS, "1.5", "1,5", "like 1500 or 1.5"),
        (SETTINGS, '"Café"', "“Café”", "straight quotes"),
        (SETTINGS, "[author]", "My settings\n[author]", "with #"),
        (SETTINGS, "day = 1.5", "[hunt]\nmax_turns = 1.000", "Write 1000 or 1"),
        (SETTINGS, "day = 1.5", "Has CI = false", "in quotes"),
        (SETTINGS, "1.5", "False", "in lower case"),
        (SETTINGS, "[budget]", "[domains.ブログ]", "in quotes"),
        (SETTINGS, "[budget]", "[Author]", "'author' and 'Author'"),
        ("strategy.md", "/ views", "/ views * 1.000", "Write 1000 or"),
        ("strategy.md", "```rule", "\u200b```rule", "start of the line"),
        (LOG, "  hash: h", "  hash: h\n  State: ok", "two spellings"),
        (STOCK, "format:", "Title:", "appears twice"),
        (TASK, "2026-05-14", "03/04/2026", "Write 2026-04-03 or 2026-03-04"),
        (LOG, "2026-05-14", "03/04/2026", "Write 2026-04-03 or 2026-03-04"),
        (METRICS, "2026-05-14", "03/04/2026", "Write 2026-04-03 or 2026-03-04"),
        (METRICS, '{"date": "2026-05-14", "', "", "not valid JSON"),
        (EXPORT, "2026-05-14", "03/04/2026", "--"),
    ],
)
def test_what_cannot_be_told_says_what_settles_it(save, name, clean, typed, says):
    with pytest.raises(InputError, match=says):
        read(save(name, CLEAN[name].replace(clean, typed)), name)


@pytest.mark.parametrize(
    "line", ["myapp", "repo main", "my-repo", "App dev pr only", "https://example.com/repos"]
)
def test_a_mistyped_first_repository_never_passes_for_a_title(save, line):
    (repo,) = read_repos(Binding(save(REPOS, line)))
    assert repo.problem.startswith("repos.txt:1: ")
