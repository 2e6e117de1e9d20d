"""The mistakes that are easy to make in adding a language."""

import dataclasses
import pkgutil
import re
from importlib import import_module

import pytest

import bot.languages
from bot.languages import LANGUAGES, language_of

each_language = pytest.mark.parametrize("language", LANGUAGES, ids=lambda language: language.name)


def test_every_module_that_defines_a_language_is_in_the_table():
    found = pkgutil.iter_modules(bot.languages.__path__, "bot.languages.")
    modules = [import_module(module.name) for module in found]
    defined = [module.LANGUAGE.name for module in modules if hasattr(module, "LANGUAGE")]
    assert sorted(defined) == sorted(language.name for language in LANGUAGES)


@each_language
def test_no_suffix_belongs_to_two_languages(language):
    assert {language_of(f"a{suffix}").name for suffix in language.suffixes} == {language.name}


@each_language
def test_no_pattern_has_an_empty_alternative_which_would_match_everything(language):
    for field in dataclasses.fields(language):
        pattern = getattr(language, field.name)
        if pattern and isinstance(pattern, str) and field.name != "prepare_run":
            assert not re.search(pattern, "", re.VERBOSE), field.name
