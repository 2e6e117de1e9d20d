"""Which of a file's columns holds which field, under the usual names and each platform's own."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from bot.errors import InputError
from bot.rules.wording import quoted, suggestion

COUNTERS = ("views", "reactions", "comments")

_GA4_PATHS = (
    "page path and screen class, page path + query string, page path + query string and screen"
    " class, ruta de página y clase de pantalla, ruta de la página y clase de pantalla,"
    " caminho da página e classe da tela, caminho da página e classe de ecrã,"
    " ページパスとスクリーン クラス, ページパス + クエリ文字列"
)
# Each field's names, in ranks. A later rank is read only in a file that has none of an earlier one.
_NAMES = {
    "date": (
        "date, day, read at, read on, date read, snapshot date, as of, fetched at, collected at,"
        " observed at, recorded at, fecha, data, dia, 日付, 取得日",
        "timestamp",
    ),
    "id": ("id, article id, post id, item id, 記事id",),
    "path": (
        f"path, page path, {_GA4_PATHS}, ruta, ruta de página, ruta de la página, caminho,"
        " caminho da página, パス, ページパス",
        "url, link, permalink, page, page location",
    ),
    "title": ("title, article title, post title, page title, título, タイトル",),
    "published_at": (
        "published at, published on, published date, publish date, date published,"
        " publication date, publicado, fecha de publicación, data de publicação, 公開日, 投稿日",
        "published timestamp",
        "published",
        "created at, created",  # Qiita has no drafts; on Dev.to this is the day of the draft
    ),
    "views": (
        "views, page views, page views count, view count, views count, total views,"
        " screen page views, pv, vistas, visualizaciones, visualizações, 表示回数, 閲覧数",
    ),
    "reactions": (
        "reactions, public reactions count, likes, likes count, like count, liked count,"
        " total reactions, reacciones, me gusta, reações, curtidas, いいね, いいね数",
        "positive reactions count",  # Dev.to's number over again
        "reactions count, reaction count",
    ),
    "comments": (
        "comments, comments count, comment count, total comments, comentarios,"
        " コメント, コメント数",
    ),
    "tags": ("tag list", "tags, etiquetas, タグ", "topics, tag"),
}
FIELDS = tuple(_NAMES)


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """One spelling for `Page Views`, `page_views` and `pageViews`, with or without accents."""
    # A column called `Likes %` holds a rate, so it must not pass for `Likes`.
    return re.sub(r"[^\w%]|_", "", unicodedata.normalize("NFKD", name).casefold())


def keys(names: str) -> frozenset[str]:
    return frozenset(map(key, names.split(",")))


_RANKS = {field: [keys(names) for names in ranks] for field, ranks in _NAMES.items()}
_ONLY_GA4 = keys(f"{_GA4_PATHS}, screen page views")
_ONLY_QIITA = keys("likes_count, stocks_count, coediting")


def match(names: Sequence[str], chosen: Mapping[str, str]) -> dict[str, list[int]]:
    """The positions of each field's columns. A field with several needs them to agree."""
    taken = {key(name) for name in chosen.values()}
    found = {}
    for field, ranks in _RANKS.items():
        wanted = [{key(chosen[field])}] if field in chosen else [rank - taken for rank in ranks]
        for rank in wanted:
            if places := [place for place, name in enumerate(names) if key(name) in rank]:
                found[field] = places
                break
    return found


def is_from_ga4(names: Iterable[str]) -> bool:
    return not _ONLY_GA4.isdisjoint(map(key, names))


def is_from_qiita(names: Iterable[str]) -> bool:
    return not _ONLY_QIITA.isdisjoint(map(key, names))


def parse_chosen(options: Iterable[str]) -> dict[str, str]:
    """The values of `--column FIELD=NAME`."""
    chosen = {}
    for option in options:
        field, _, name = (part.strip() for part in option.partition("="))
        if field not in FIELDS:
            problem = f"{quoted(field)} is not a field"
            raise InputError(problem, where="--column", remedy=suggestion(field, FIELDS))
        if not key(name):
            remedy = f"Write it like --column {field}=NAME."
            raise InputError("the column's name is missing", where="--column", remedy=remedy)
        chosen[field] = name
    return chosen
