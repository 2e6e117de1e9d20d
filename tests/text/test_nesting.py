import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.errors import InputError
from bot.rules.metrics import read_history
from bot.text.nesting import MAX_JSON_DEPTH, check_json, check_toml

NOISE = "[{" * 300 + ".a" * 300


def nested(depth):
    return "[" * depth + "1" + "]" * depth


@given(st.text('[]{}"\\\n'))
def test_json_is_refused_just_past_the_limit_whatever_its_strings_hold(text):
    check_json(f"[{json.dumps(text)},\n{nested(199)}]", "f")
    with pytest.raises(InputError, match="f:2: values are nested more than 200 deep"):
        check_json(f"[{json.dumps(text)},\n{nested(200)}]", "f")


def test_a_metrics_line_may_nest_up_to_the_limit():
    row = '{"date":"2026-05-14","id":"a","title":null,"published_at":null,"tags":null,'
    row += '"views":1,"reactions":1,"comments":1,"more":%s}'
    assert read_history([("f", [row % nested(MAX_JSON_DEPTH - 1)])]).items


@pytest.mark.parametrize(
    "text",
    [
        f"a = {nested(20)}",
        "a." * 19 + "a = 1",
        f"a = [{'[1.5], ' * 100}]",
        f"# it's {NOISE}",
        f'a = "\\"{NOISE}"',
        f"a = ['\\', '{NOISE}']",
        f'a = """\n"{NOISE}""""\nb = "{NOISE}"',
        f"a = '''\n'{NOISE}'''",
    ],
    ids=lambda text: text[:12],
)
def test_toml_within_the_limit(text):
    tomllib.loads(text)
    check_toml(text, "f")


@pytest.mark.parametrize(
    "line",
    [f"b = {nested(21)}", "b = " + "{a=" * 21, "b." * 20 + "b = 1", "[" + '"b" . ' * 99_999 + "b]"],
    ids=lambda line: line[:12],
)
def test_toml_past_the_limit(line):
    with pytest.raises(InputError, match="f:3: values are nested more than 20 deep"):
        check_toml(f"a = '''\n'''\n{line}", "f")
