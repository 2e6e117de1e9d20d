"""One loopback stand-in for Dev.to, Qiita, Zenn, GA4, a blog's feed and Telegram."""

import threading

import pytest

from tests.support.platforms import devto, qiita
from tests.support.platforms.server import Platforms


@pytest.fixture
def platforms(monkeypatch):
    with Platforms() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("DEVTO_API_KEY", devto.KEY)
        monkeypatch.setenv("QIITA_TOKEN", qiita.TOKEN)
        monkeypatch.setenv("GA4_CREDENTIALS", server.ga4_credentials)
        monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS", raising=False)
        monkeypatch.setattr("bot.http.sleep", server.waits.append)
        yield server
        server.shutdown()
