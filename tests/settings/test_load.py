import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.assets import asset
from bot.errors import InputError
from bot.settings.load import load_settings, parse_settings, setting_names
from bot.settings.table import Slots


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ('timezone = "UTC"\n\n[model]\nnmae = "x"', 4, "Did you mean `name`?"),
        ("[modle]\nname = 'x'", 1, "Did you mean `model`?"),
        ('[model]\nname = "none"\ntimezone = "UTC"', 3, "belongs in another table: `timezone`"),
        ("[domains.a]\n[domains.b]\n\nlangauge = 'en'", 4, "Did you mean `language`?"),
        ("[model]\napi_key = 'x'", 2, "secrets come from the environment"),
        ("[domains.a]\ncadence = 'hourly'", 2, "'weekly' or 'daily'"),
        ("# a comment\ntimezone = 'Mars/Olympus'", 2, "IANA time zone"),
        ("[budget]\nday = -1", 2, "greater than or equal to 0"),
        ("[budget]\nday = nan", 2, "finite"),
        ("model = 'none'", 1, "under a line `[model]`"),
        ("[schedule]\nevolver = 'sometimes'", 2, "neither a day nor a time"),
        ('[model.prices."m-1.5"]\ninput = 1', 1, "`model.prices.m-1.5.output` is missing"),
        ("[domains.'../up']", 1, "pattern"),
        ("\n\ntimezone = UTC\n", 3, "isn't valid TOML"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_remedy(text, line, says):
    with pytest.raises(InputError) as caught:
        parse_settings(text)
    assert caught.value.where == f"countersign.toml:{line}"
    assert says in str(caught.value)
    assert caught.value.remedy


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_file_is_read_as_people_save_it(tmp_path, encoding):
    path = tmp_path / "countersign.toml"
    path.write_bytes('# café\r\n[Budget]\r\n\tRepo-Night = "2"'.encode(encoding))
    assert load_settings(path).budget.repo_night == 2


def test_each_role_may_have_its_own_model():
    model = parse_settings('[model]\nname = "none"\nevolver = "claude-opus-5-6"').model
    assert (model.for_role("evolver"), model.for_role("hunter")) == ("claude-opus-5-6", None)
    assert model.price_of("claude-opus-5-6").output == 20
    assert model.price_of("some-other-model") is None


def test_slots_follow_the_zone_through_a_clock_change():
    slots, zone = Slots.parse("Sat, sunday 09:00"), ZoneInfo("Europe/Lisbon")
    now = datetime(2026, 3, 28, 12, tzinfo=UTC)
    assert slots.latest(now, zone) == datetime(2026, 3, 28, 9, tzinfo=UTC)
    assert slots.next(now, zone) == datetime(2026, 3, 29, 8, tzinfo=UTC)


def test_the_starter_settings_load():
    assert load_settings(asset("countersign.toml")).domains["blog"].language == "en"


def test_the_manual_lists_exactly_the_settings_that_exist():
    page = asset("docs/settings.md").read_text().partition("## Environment")[0]
    listed = re.findall(r"^\| `([\w.]+)` \|", page, re.MULTILINE)
    names = (name for name in setting_names() if not name.startswith("hunt.repos.*."))
    assert sorted(listed) == sorted(name.replace("*", "NAME") for name in names)


SCALARS = (
    st.text()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.booleans()
    | st.sampled_from(["1,5", "80 %", "1.500", "None", "'", "(", "9e99", "daily", "Europe"])
)


@given(st.sampled_from([*setting_names()]), SCALARS | st.lists(SCALARS, max_size=3), st.text())
def test_any_value_gives_settings_or_a_clear_error(name, value, noise):
    line = f"{name.replace('*', 'a')} = {json.dumps(value, ensure_ascii=False)}\n"
    for text in (line, line + noise):
        with suppress(InputError):
            parse_settings(text)
