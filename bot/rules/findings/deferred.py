"""Finds decisions that plan after plan puts off: the `deferred` finding."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.rules import prose
from bot.rules.findings import (
    MAX_QUOTES,
    Evidence,
    Finding,
    FindingKind,
    quote_line,
    quote_sentences,
)
from bot.rules.logs import Decision, DecisionLog
from bot.rules.prose import any_of
from bot.rules.strategy import Strategy

_QUOTES_PER_LOG = 3

# The patterns match folded text (see `prose.fold`) in English, Spanish, Portuguese and Japanese.
_LATER = (
    "(?:next (?:week|month|time|plan|cycle|run)|later|in (?:a|two|a few|\\d) weeks?"
    "|(?:proxim[oa]|siguiente) (?:semana|mes)|semana que (?:viene|vem)|mas adelante|mais tarde)"
)
_REVIEW = (
    r"(?:re-?(?:visit|evaluat|assess|check|consider|examin)\w*|decide|look(?: at \w+)? again"
    r"|(?:check|review|evaluate)(?: \w+)? (?:again|back)"
    r"|re-?(?:evalu|avali|consider)\w+|decidir\w*|(?:revis|rever)\w*(?= (?:de nuevo|de novo|isso))"
    r"|(?:volver\w*|voltar\w*) a \w+|lo revis\w+)"
)
_TOO_SOON = any_of(
    r"(?:(?:not|[a-z]+n't) (?:yet )?(?:have )?enough|insufficient"
    r"|too (?:little|few)|(?:needs?|wait(?:ing)? for|gather(?:ing)?|collect(?:ing)?) more)"
    r" (?:data|evidence|signal|views|samples?|history)",
    r"(?:sample|data)(?: size| set)? (?:is |are )?(?:still )?(?:too (?:small|thin|sparse|noisy)"
    r"|insufficient|inconclusive)",
    r"too (?:early|soon) to (?:tell|say|judge|decide|call|conclude|know|act|pivot|switch|change)",
    r"wait[ -]and[ -]see",
    r"(?:no (?:decision|verdict)|(?:cannot|can't) (?:decide|judge|tell)) (?:yet|this week)",
    r"(?:give it|wait(?:ing)?) (?:another|one more) (?:week|month)",
    r"(?:datos|dados|muestra|amostra)(?: \w+){0,3} (?:insuficientes?|pequena)",
    r"(?:no|nao|sin|sem)(?: \w+)? (?:suficientes (?:datos|dados)|(?:datos|dados) suficientes)",
    r"(?:faltan|faltam|pocos|poucos|(?:esperar|aguardar)\w*(?: a)? (?:mas|mais)) (?:datos|dados)",
    r"(?:pronto|temprano|cedo)(?: demais)? para (?:decidir|saber|juzgar|julgar|concluir|dizer)",
    "(?:データ|サンプル|母数)(?:数|量)?[がはも]?(?:まだ)?(?:不足|足りな|足りま|少な|不十分)",
    "様子を?見|時期尚早|経過観察|再(?:評価|検討|判断|判定)(?!し[たて])",
    "(?:来週|次回|翌週).{0,12}(?:判断|判定|再確認)",
    rf"{_REVIEW}.{{0,40}} {_LATER}|{_LATER}.{{0,20}} {_REVIEW}",
)
_DELAY = any_of(
    r"defer\w*|postpon\w+|delay\w*|(?:put|putting|hold|holding|held)(?: \w+){0,2} off|on hold",
    r"pospo\w+|pospuest[oa]|aplaz\w+|posterg\w+|adi(?:ar|ad[oa]|amos|o|ei|ando)",
    r"(?:keep|continue|continuing)(?: to)? (?:monitor|observ|watch)\w*",
    r"(?:seguir|seguimos|continuar|continuamos) (?:observando|monitorando|monitoreando)",
    "保留|見送|先送り|延期|持ち越",
)
_DECISION = any_of(
    r"decisions?|decid\w+|verdict|judge?ment|judging|rule|criteri(?:a|on|os?)|threshold|pivot\w*"
    r"|evaluation|assessment|switch\w*|chang\w+|engagement|reaction rate|next week|again",
    "decisao|regla|regra|umbral|evaluacion|avaliacao|cambio|mudanca|veredic?to|tasa|taxa",
    "判断|判定|決定|結論|基準|ルール|方針|撤退|転換|評価",
)
_ABOUT_AN_ARTICLE = re.compile(
    r"(?:defer|postpon|delay|revisit|pospo|aplaz|adi[aoe])\w* (?:(?:the|this|el|o) )?"
    r"(?:(?!decis|deciding)[\w-]+ ){0,2}"
    r"(?:article|post|topic|draft|tutorial|articulo|artigo|tema)\b"
    r"|記事[はをの](?:公開[はを])?(?:来週に)?(?:延期|見送|保留)"
)
_DENIED = re.compile(
    r"(?:\b(?:not|no|never|stop(?:ped)?|without|nothing|nao|sin|sem|cannot)|n't)"
    r"(?: (?:longer|more|be|been|being|was|is|to|need|se|vamos|mais|podemos))* "
    r"(?:defer|postpon|delay|put|hold off|wait|pospo|aplaz|posterg|adia)"
    r"|\bno longer (?:too|insuff|need)"
    r"|(?:保留|先送り|延期|様子見)[はをにも]?(?:しな|せず|しま?せん|やめ)"
)
_SUBJECT = re.compile(
    r"\b(?:decision|decide|verdict|judge?ment|decidir|decisao) (?:on|about|sobre) "
    r"(?:(?:the|an?|our|el|la|o|whether to) )?(\w{4,})"
    r"|\bthe (?!final|same|exit)(\w{4,}) decision"
)


@dataclass(frozen=True)
class _Deferral:
    """One decision log's postponement of one decision. `rule` is None if the log names no rule."""

    log: DecisionLog
    rule: str | None
    evidence: Sequence[Evidence]
    subjects: frozenset[str] = frozenset()
    context: str = ""

    def repeats(self, earlier: "_Deferral") -> bool:
        """Whether two logs put off the same decision. True unless rules or subjects differ."""
        if self.rule and earlier.rule:
            return self.rule == earlier.rule
        if self.subjects and earlier.subjects:
            return self._is_named_in(earlier.context) or earlier._is_named_in(self.context)
        return True

    def _is_named_in(self, text: str) -> bool:
        return any(subject in text for subject in self.subjects)


def find_deferred(strategy: Strategy, logs: Sequence[DecisionLog]) -> Iterator[Finding]:
    """Reports the latest series of logs that put off a decision, for each rule and for no rule."""
    latest: dict[str | None, list[_Deferral]] = {}
    running: list[list[_Deferral]] = []
    for log in logs:
        running = [_extend_run(running, deferral) for deferral in _deferrals(log, strategy)]
        for run in running:
            if len(run) > 1:
                latest[next((deferral.rule for deferral in run if deferral.rule), None)] = run

    for rule, run in latest.items():
        first, last = run[0].log, run[-1].log
        decision = f"the decision on {rule}" if rule else "the same decision"
        since = "" if last is logs[-1] else " The plan after them did not."
        quotes = [line for deferral in run for line in deferral.evidence[:_QUOTES_PER_LOG]]
        yield Finding(
            FindingKind.DEFERRED,
            rule,
            f"{len(run)} plans in a row, {first.date} to {last.date}, put off {decision}.{since}",
            tuple(quotes[-MAX_QUOTES:]),
        )


def defers_decision(sentence: str, *, names_rule: bool = False) -> bool:
    """Whether a folded sentence puts off a decision. Postponing an article doesn't count."""
    if _DENIED.search(sentence) or _ABOUT_AN_ARTICLE.search(sentence):
        return False
    if _TOO_SOON.search(sentence):
        return True
    return bool(_DELAY.search(sentence)) and (names_rule or bool(_DECISION.search(sentence)))


def _extend_run(runs: Sequence[list[_Deferral]], deferral: _Deferral) -> list[_Deferral]:
    fitting = [run for run in runs if all(map(deferral.repeats, run))]
    return [*max(fitting, key=len, default=[]), deferral]


def _deferrals(log: DecisionLog, strategy: Strategy) -> list[_Deferral]:
    # A plan that had no rules to log can still put off a criterion that stands in prose.
    if not (log.plan and log.plan.rules):
        return _in_free_text(log, [rule.id for rule in strategy.rules])
    return [
        _Deferral(log, rule.id, [quote_line(log.name, log.lines, line)])
        for rule, line in zip(log.plan.rules, log.decision_lines, strict=True)
        if rule.decision == Decision.DEFERRED
    ]


def _in_free_text(log: DecisionLog, rule_ids: Sequence[str]) -> list[_Deferral]:
    sentences = list(prose.sentences(prose.parse_markdown("\n".join(log.lines)), log.lines))
    by_rule: dict[str | None, list[prose.Sentence]] = defaultdict(list)
    for sentence in sentences:
        line = prose.fold(f"{log.lines[sentence.first_line - 1][:1000]} {sentence.text}")
        named = _rule_named(sentence.text, rule_ids) or _rule_named(line, rule_ids)
        if defers_decision(sentence.text, names_rule=named is not None):
            by_rule[named].append(sentence)
    if len(by_rule) > 1:  # sentences that name no rule continue a named rule's deferral
        by_rule.pop(None, None)
    return [
        _Deferral(
            log,
            rule,
            quote_sentences(log.name, log.lines, found),
            frozenset("".join(groups) for each in found for groups in _SUBJECT.findall(each.text)),
            " ".join(sentence.text for sentence in sentences),
        )
        for rule, found in by_rule.items()
    ]


def _rule_named(text: str, rule_ids: Sequence[str]) -> str | None:
    for rule_id in rule_ids:
        if re.search(rf"(?<![\w-]){re.escape(prose.fold(rule_id))}(?![\w-])", text, re.ASCII):
            return rule_id
    return None
