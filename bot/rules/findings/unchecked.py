"""Finds thresholds that stand only in prose, where no code checks them: the `unchecked` finding."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from datetime import date
from fractions import Fraction

from bot.rules import performance
from bot.rules.findings import Evidence, Finding, FindingKind, quote_line, quote_sentences
from bot.rules.history import History
from bot.rules.prose import Sentence, any_of, fold
from bot.rules.rule import Rule
from bot.rules.strategy import Section, Strategy
from bot.text import escape

# The patterns match folded text (see `prose.fold`) in English, Spanish, Portuguese and Japanese.
_NUMBER = (
    r"(?:\d[\d.,]*+k?|[一二三四五六七八九十百千]++|(?:zero|half|one|two|three|four|five|six|seven"
    r"|eight|nine|ten|twelve|twenty|fifty|a hundred|a thousand|uno|una|dos|tres|cuatro|cinco|seis"
    r"|ocho|diez|cien|mil|um|uma|dois|duas|quatro|oito|dez|cem)(?![a-z]))"
)
_PERIOD = r"(?:weeks?|months?|days?|semanas?|mes(?:es)?|dias?)"
# Sizes of the work and deadlines, as opposed to results.
_UNMEASURED = (
    r"(?! ?(?:words?|char|minutes?|hours?|seconds?|lines?|tags?|links?|sources?|topics?|sentences?"
    r"|paragraphs?|days?|weeks?|months?|years?|palabras|palavras|caracteres|minutos|horas|lineas"
    r"|linhas|temas|dias|semanas|meses|文字|字|分|時間|日|行))"
)

_BOUND = any_of(
    r"(?:under|below|above|over|exceeds?|(?:less|fewer|lower|more|higher|greater) than|at least"
    r"|at most|reach(?:es)?|hits?|short of|(?:falls?|drops?) to|[<>≤≥]=?"
    r"|(?:debajo|encima|menos|mas|mais|abaixo|acima|baja|cae|pasa|passar?) d(?:el?|os?)"
    r"|(?:inferior|superior)(?:es)? al?|(?:menor|maior|mayor) (?:do )?que|al menos|pelo menos"
    rf"|(?:supera|alcanza|llega|ating|ultrapass|cheg)\w*(?: al?)?)(?: (?:the|an?|el|un|los|os))?"
    rf" ?{_NUMBER}{_UNMEASURED}",
    rf"{_NUMBER}{_UNMEASURED} ?%?(?: \w+)? (?:or|o|ou) (?:less|fewer|lower|more|menos|mas|mais)",
    rf"{_NUMBER}{_UNMEASURED}[^、。\d]{{0,6}}(?:未満|以下|以上|下回|上回|を超|を切|を割|に届|に達|に満)",
)
_PERCENTAGE = any_of(r"\d ?%(?! (?:of|in|de|dos|das|en|em) )", "per ?cent|por ?ci?ento|パーセント")
_MEASURE = any_of(
    "(?:page ?)?views?|reactions?|comments|likes|engagement|ctr|clicks|traffic|impressions"
    "|readers|reads|followers|subscribers|sign-?ups|conversions?|rate|ratio",
    "vistas|visitas|visualizaciones|reacci(?:on|ones)|comentarios|interacci(?:on|ones)|tasa"
    "|lecturas|lectores|trafico|seguidores|participacion",
    "visualizacoes|reac(?:ao|oes)|curtidas|engajamento|interac(?:ao|oes)|taxa|leituras|trafego",
    "pv|閲覧|ビュー|リアクション|反応|コメント数|いいね|エンゲージメント|アクセス|率",
)
_CONDITION = any_of(
    "if|when(?:ever)?|unless|once|until|as soon as",
    "si|cuando|mientras|hasta que|se|quando|caso|enquanto",
    "なら|たら|場合|れば|とき|時は",
)
_STREAK = any_of(
    rf"{_PERIOD} (?:running|in a row|straight|seguid[oa]s|consecutiv[oa]s)",
    rf"(?:consecutive|straight|successive) {_PERIOD}",
    rf"(?:for|after|within|durante|por|tras|apos|despues de|depois de) (?:a|{_NUMBER}) {_PERIOD}",
    "(?:週|月|日)間?(?:連続|続)",
)
_CHANGE_OF_COURSE = any_of(
    "pivot|stop|quit|abandon|give up|drop|kill|retire|pause|switch|shift|rethink|reconsider"
    "|change (?:the |our )?(?:course|format|strategy|direction|topics?)",
    r"(?:pivot|abandon|paus|cambi|replante|desist|repens|encerr)(?:a|ar|e|amos)",
    "deja(?:r|mos)? de|par(?:ar|e|amos)|mud(?:ar|e|amos)|tro(?:car|que)",
    "撤退|やめ|止め|中止|停止|転換|切り替え|見直|ピボット",
)
_POOR = any_of(
    "low|flat|poor|weak|stalls?|falls?|falling|drops|dropping|declin(?:es?|ing)|no|zero"
    "|(?:not|doesn't|don't) (?:improve|grow|recover)",
    "baj[aoe]s?|caen?|sin|baix[ao]s?|cai|cair|sem|nao melhorar?",
    "低|下が|伸びな|ゼロ|減|改善しな",
)
_AIM = any_of(
    "target|goal|aim|threshold|floor|minimum|must|should|keep|exit|criteri(?:a|on)",
    "objetivo|meta|umbral|limiar|minimo|deben?|devem?|mantener|manter|criterios?|salida|saida",
    "目標|基準|閾値|しきい値|撤退|維持",
)
_PAST = any_of("was|were|had|got|last (?:week|month|year)|fue|tuvo|foi|teve|だった|でした|先[週月]")
_REPLY_INSTRUCTION = re.compile(r"^(?:reply|respond|answer|leave|responde|responda)\b|返信")


def find_unchecked(strategy: Strategy, history: History, as_of: date | None) -> Iterator[Finding]:
    """Reports each section with a criterion but no rule, and each rule block left unmarked."""
    lines = strategy.text.split("\n")
    criteria: dict[Section, list[Sentence]] = defaultdict(list)
    for sentence in strategy.sentences:
        section = strategy.section_at(sentence.first_line)
        if states_criterion(sentence.text, fold(section.title)):
            criteria[section].append(sentence)

    for section, sentences in criteria.items():
        if _has_rule(strategy, section):
            continue
        quotes = quote_sentences(strategy.source, lines, sentences)
        place = f"“{escape.line(section.title, 60)}”" if section.title else "The strategy"
        yield Finding(
            FindingKind.UNCHECKED,
            None,
            f"{place} sets a criterion in prose only, so nothing checks it. Add a rule block.",
            (*quotes, *_present_figures(history, as_of)),
        )
    for line in strategy.unmarked:
        yield Finding(
            FindingKind.UNCHECKED,
            None,
            "A code block reads like a rule, but nothing checks it. Open it with ```rule.",
            (quote_line(strategy.source, lines, line),),
        )


def states_criterion(sentence: str, heading: str = "") -> bool:
    """Whether a folded sentence sets a threshold or an exit criterion on a measured result.

    A number alone ("pick five topics") doesn't, nor does a limit on the work ("under 900 words").
    """
    conditional = bool(_CONDITION.search(sentence))
    if _REPLY_INSTRUCTION.search(sentence) or (_PAST.search(sentence) and not conditional):
        return False
    measured, percentage = bool(_MEASURE.search(sentence)), bool(_PERCENTAGE.search(sentence))
    streak = bool(_STREAK.search(sentence))
    changes_course = bool(_CHANGE_OF_COURSE.search(sentence))
    aim = bool(_AIM.search(sentence) or _AIM.search(heading))
    if not _BOUND.search(sentence):
        poor = bool(_POOR.search(sentence))
        worsens = poor and (conditional + streak + changes_course >= 2)
        return measured and (worsens or (percentage and (conditional or aim)))
    if measured:
        return percentage or conditional or streak or changes_course or aim
    return (streak and (percentage or conditional)) or (percentage and changes_course)


def _has_rule(strategy: Strategy, section: Section) -> bool:
    # A rule in a subsection counts, except under a page's title, which spans every section.
    if section.level > 1:
        return any(section.contains(block.first_line) for block in strategy.blocks)
    return any(strategy.section_at(block.first_line) == section for block in strategy.blocks)


def _present_figures(history: History, as_of: date | None) -> Iterator[Evidence]:
    if as_of is None:
        return
    window = performance.overall(history, as_of, days=Rule.window_weeks * 7)
    if present := window or performance.overall(history, as_of, days=None):
        figures = {
            name: float(value) if isinstance(value, Fraction) else value
            for name, value in asdict(present).items()
            if isinstance(value, int | Fraction)
        }
        yield Evidence(present.describe(), figures=figures)
