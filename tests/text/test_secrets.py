import pytest

from bot.text.secrets import contains_secret, redact


@pytest.mark.parametrize(
    "made_up",
    [
        "ghs_" + "a" * 36,
        "github_pat_" + "a" * 40,
        "sk-ant-" + "a" * 40,
        "AKIA" + "A" * 16,
        "123456789:" + "a" * 35,
        "-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_what_looks_like_a_secret_is_removed(made_up):
    assert contains_secret(f"use {made_up} here")
    assert redact(f"use {made_up} here") == "use [secret] here"


def test_a_key_that_was_cut_short_is_removed_too():
    assert redact("-----BEGIN PRIVATE KEY-----\n" + "\n".join(["MIIE" * 16] * 2)) == "[secret]"


def test_what_the_environment_holds_is_removed(monkeypatch):
    monkeypatch.setenv("DEVTO_API_KEY", "plain-value\n")
    monkeypatch.setenv("OTHER_TOKEN", "plain-value-longer")
    assert redact("plain-value-longer, plain-value") == "[secret], [secret]"
    assert contains_secret("a plain-value")


def test_a_password_in_an_address_is_removed():
    assert redact("https://me:hunter2@example.com/r") == "https://[secret]@example.com/r"


def test_ordinary_text_is_left_alone(monkeypatch):
    monkeypatch.setenv("SHORT_KEY", "the")
    monkeypatch.setenv("KEYBOARD", "task-antelope")
    text = "the task-antelope at https://example.com:8080/a@b"
    assert (redact(text), contains_secret(text)) == (text, False)
