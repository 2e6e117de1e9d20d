"""Finds the passwords and keys that a note or an article spells out, such as `PGPASSWORD=…`.

This is for prose that is to be published. It judges a value by the name that it is given, which
would refuse the fixtures of ordinary code, so patches and logs use `secrets` alone.
"""

import re
from collections.abc import Iterator

from bot.text.secrets import redact

REMOVED = "[secret]"

_PASSWORD = (
    r"pass(?:word|wd|phrase|code)|(?<![a-z])(?:pwd|pw)|(?<=[_.-])pass|(?-i:\bPASS(?==)|[a-z]Pass)"
    r"|dbpass|secret|secret[_-]?key(?:_base)?|contrase[ñn]a|senha|(?-i:CLAVE)|パスワード"
)
_KEY = (
    r"token|credentials?|(?<![a-z])auth|session_?id|(?-i:(?<=[A-Z0-9]_)KEY)|clave|トークン|APIキー"
    r"|(?:api|access|private|signing|encryption|master|account|licen[cs]e|auth|app|client|admin"
    r"|subscription|shared)[ _-]?key"
)
_NAME = (
    rf"(?P<name>(?P<password>{_PASSWORD})|{_KEY})"
    r"(?:[_-](?:prod\w{0,6}|live|staging|dev|old|new|\d+)"
    r"|(?P<suffix>(?:_(?!key|token|pass|secret)[a-z\d]{1,20}){1,3}))?"
)
# `DB_PASSWORD_READONLY` is a password. `PASSWORD_FILE`, `CACHE_KEY` and `first_pass` are not.
_ABOUT_A_SECRET = re.compile(
    r"_(?:file|path|dir|ur[il]|endpoint|host|domain|name|id|arn|ref|env|var|type|mode|method|format"
    r"|header|field|prefix|length|len|size|limit|count|ttl|timeout|age|days|hours|minutes|seconds"
    r"|expir[a-z]+|lifetime|policy|regex|pattern|algorithm|hash(?:ers?)?|encryption|rounds|provider"
    r"|backend|store|engine|manager|region|version|enabled|required|prompt|command|scopes?)$",
    re.IGNORECASE,
)
_OTHER_MEANING = re.compile(
    r"(?:(?:cache|sort|partition|foreign|routing|idempotency|object|public)_key"
    r"|(?:existing|pull|tls)_?secret|(?:page|[be]os|pad|unk|mask)_?token"
    r"|(?:first|second|third|last|next|single|forward|backward|render|proxy|cgi)[_.-]?pass)$",
    re.IGNORECASE,
)
_QUOTED = r"(?P<quote>[\"'`“‘])(?P<quoted>[^\n]{1,300}?)(?:(?P=quote)|[”’])"
_VALUE = rf"(?:{_QUOTED}|(?P<bare>[^\s\"'`、。「」（）]{{1,2000}}))"
_BLANK = r"[^\S\n]{0,40}"
_ASSIGNED = (
    rf"[\"'`*\]]{{0,2}}(?::{_BLANK}str(?:ing)?(?= =))?"
    rf"(?P<sign>{_BLANK}(?::=|=>|=(?!=)|[:：＝](?!:))(?:\*\*(?= ))?{_BLANK})"
)
_IN_A_SENTENCE = r"(?P<verb>(?: (?:for|of|to) [^\n.]{1,40}?)?(?: (?:is|was|es|é):? |は ?「?))"
_ASSIGNMENTS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_NAME}(?:{_ASSIGNED}|{_IN_A_SENTENCE}|[\"']?\n[ \t]*value: *){_VALUE}",
        rf"(?:--|(?-i:\bENV ))(?<![\w-]--)[\w-]{{0,40}}?{_NAME} +(?!-){_VALUE}",
        rf"(?:\bsetx|\bsetenv|\bset -g?x|\bconfig(?:ure)? set) [\w.]{{0,40}}?{_NAME} +{_VALUE}",
        rf"(?P<password>\bmachine) \S+\s+login \S+\s+password {_VALUE}",
        rf"{_NAME}[`* ]{{0,40}}(?P<cell>\|) {{0,40}}`?(?P<bare>[^\s|`]{{1,200}})(?=`? *\|)",
        rf"<{_NAME}>(?P<bare>[^<\s]{{1,300}})</",
        rf"(?:authorization[\"']?: *[\"']?(?:basic|token|bot|apikey)|\bbearer) +{_VALUE}",
        rf"authorization[\"']?: *{_VALUE}",
        r"cookie: *[\w.-]{1,60}=(?P<bare>[^\s;\"'`]{1,2000})",
        r"(?P<password>://)[^/\s:@]{0,100}:(?P<bare>[^/\s]{1,200})@",
        r"://(?P<bare>\w{20,200})@",
        rf"(?P<password>identified (?:with \w+ )?by|(?-i:PASSWORD)|with password) "
        rf"(?=['\"]){_VALUE}",
        r"(?P<password>\bcurl\b)[^\n]{0,300}? (?:-u|--user)[ =]?[\"']?[^\s:]{1,100}:"
        r"(?P<bare>[^\s\"'`]{1,200})",
        rf"(?P<password>\b(?:mysql|mariadb)\w*)[^\n]{{0,200}}? (?-i:-p)(?! ){_VALUE}",
        rf"(?P<password>\bsshpass|\bdocker login[^\n]{{0,200}}?) (?-i:-p) ?{_VALUE}",
        rf"(?P<password>\bredis-cli[^\n]{{0,200}}? -a|\brequirepass) {_VALUE}",
        r"(?:hooks\.slack\.com/services/\w+/\w+|discord\.com/api/webhooks/\d+)/(?P<bare>[\w-]+)",
        r"(?-i:\b(?P<bare>eyJ[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{20,}|"
        r"(?:sk-|glpat-|hf_|whsec_)[\w-]{20,}))",
    )
]

_PLACEHOLDER = re.compile(
    r"your(?:(?-i:[^a-z])|.*(?:pass|key|token|secret))|^(?:id|src|source|type)="
    r"|(?-i:[Ee]xample|\bEXAMPLE)|placeholder|change[_-]?(?:me|this|it)|replace|redacted|dummy"
    r"|[_-]here$|^(?:tu|su|seu|sua)[_-]|x{3}|\*{3}|\.{3}|…|^(.)\1*$|^[\u3040-\u9fff]"
    r"|^\[.*\]$|^[<{%]|\{\{|^\$(?:[({]|[a-z_]+$|(?-i:[A-Z_][A-Z_0-9]*\b))|^!\w+$"  # filled in later
    r"|^(?:\.{0,2}|~)/[\w./-]*$|^\w+://",  # where the secret is kept
    re.IGNORECASE,
)
# A value made of nothing but these words names a secret, a type or a well-known default.
_GENERIC_WORDS = (
    "a access admin an api app auth bar baz bearer bool boolean bytes char client correct database "
    "db default dev empty false fake foo guest hash hashed hidden insert int invalid key local "
    "long my mysql name new nil no none not null number of old optional pass passwd password "
    "phrase postgres pwd random required root sample secret secure some str string strong "
    "test text the this token true undefined user value varchar word wrong yes "
    "argument flag option cert credentials tls your"
)
_ONLY_GENERIC_WORDS = re.compile(
    rf"(?:{'|'.join(sorted(_GENERIC_WORDS.split(), key=len)[::-1])}|[\W_])++", re.I
)
_EXPRESSION = re.compile(
    r"[&*@]?[a-z_]\w*(?:(?:\??\.|::|->)[a-z_]\w*)*[(\[<]|[(\[]|[a-z_]+(?:\??\.[a-z_]\w*)+!?$", re.I
)
_PLAINLY_CODE = re.compile(
    r"(?=.*\W)(?=.*[a-z]{3})(?:\$[{(]?|<|\{+\.?|%)?[A-Za-z_]\w*(?:(?:\.|::?|->)[A-Za-z_]\w*)*"
    r"(?:[(\[][\w.]*\]?|[>%!])?"
)
# In a shell `Summer.Rain` is text, so only a look-up or an open bracket shows it to be code.
_LOOK_UP = re.compile(
    r"(?:\b|_)(?:env|conf|settings|args|self|get|read|load|vars?\b)"
    r"|\.\w*(?:pass|key|token|secret)|[(\[]$",
    re.IGNORECASE,
)
# What a secret is said to be: `base64-encoded`, `SHA-256`, `32-character`.
_DESCRIPTION = re.compile(
    r"(?:(?:hmac-)?(?:base|sha|md|aes|rsa|[ehr]s|utf|oauth|argon|pbkdf)-?"
    r"(?:[12358]|2\.0|2id|16|32|58|64|128|256|384|512|2048|4096)"
    r"|\d+-(?:bit|byte|char|character|digit)s?|v\d(?=-))(?:-[a-z]+)*(?:[\u3040-\u9fff].*)?",
    re.IGNORECASE,
)
_SECRET_AS_A_NOUN = re.compile(r"(?:^#+|\b(?:the|my|our|a|one|real|big|little)) secret$", re.I)
_VARIABLE = re.compile(
    r"[A-Z]+(?:_[A-Z]+)+|[a-z]\w*(?:_|(?=[A-Z]))(?i:pass(?:word)?|pwd?|secret|token|key)"
)


def without_secrets(text: str) -> str:
    """Returns the text with each assigned secret replaced, and all that `redact` finds too."""
    kept, position = [], 0
    for start, end in sorted(_secret_spans(text)):
        if start >= position:
            kept += [text[position:start], REMOVED]
        position = max(position, end)
    return redact("".join([*kept, text[position:]]))


def first_secret_line(text: str) -> int | None:
    """Returns the number of the first line that assigns a secret, or None if no line does."""
    first = min(_secret_spans(text), default=None)
    return text.count("\n", 0, first[0]) + 1 if first else None


def _secret_spans(text: str) -> Iterator[tuple[int, int]]:
    for pattern in _ASSIGNMENTS:
        position = 0
        while found := pattern.search(text, position):
            group = "quoted" if found.groupdict().get("quoted") else "bare"
            start, position = found.start(group), max(found.start(group), found.start() + 1)
            value = found[group] if group == "quoted" else _trimmed(found[group])
            if _is_secret(value, found):
                position = start + len(value)
                position += "(" in value and ")" not in value and text.startswith(")", position)
                yield start, position


def _trimmed(value: str) -> str:
    """Returns an unquoted value without the parameter or the punctuation that follows it."""
    return re.split(r"[&;,][A-Za-z][a-z_ ]{2}[\w ]*=|\\n|</", value)[0].rstrip(".,;:)}*\\")


def _is_secret(value: str, found: re.Match[str]) -> bool:
    """Whether a value that is assigned to a secret's name is a secret, and not code or prose."""
    parts = found.groupdict()
    name, suffix = parts.get("name") or "", parts.get("suffix") or ""
    name_end = found.end("name") if name else 0
    lead = found.string[max(name_end - 60, 0) : name_end].rpartition("\n")[2]
    if _OTHER_MEANING.search(lead) or _ABOUT_A_SECRET.search(suffix):
        return False
    if _DESCRIPTION.fullmatch(value):
        return False
    if _is_random_password(value) and not _PLAINLY_CODE.fullmatch(value):
        return True
    if len(value) < 4 or _PLACEHOLDER.search(value) or value.startswith(REMOVED):
        return False
    names_a_variable = _VARIABLE.fullmatch(value) and not _has_digit(value)
    if names_a_variable or _ONLY_GENERIC_WORDS.fullmatch(value):
        return False
    is_variable = bool(re.fullmatch(r"[A-Z\d_Ñ]+", name + suffix)) and not parts.get("verb")
    is_shell = is_variable and parts.get("sign") == "=" and not _LOOK_UP.search(value)
    if parts["bare"] and _EXPRESSION.match(value) and not is_shell:
        return False
    if parts.get("cell"):
        return (_looks_generated(value) and not value[0].isdigit()) or _is_random(value)
    if suffix and (value.isdigit() or not is_variable or name == "AUTH"):
        return _is_random(value)
    if not (parts.get("password") or (is_variable and name not in ("KEY", "AUTH"))):
        is_one_long_word = re.fullmatch("[a-z]{16,}|[A-Z]{16,}", value) and not parts.get("verb")
        return bool(is_one_long_word) or _looks_generated(value)
    if " " in value:  # a label or a message, unless it is assigned as in a shell or is all words
        return parts.get("sign") == "=" or bool(re.fullmatch(r"[a-z]+(?: [a-z]+){3,}", value))
    if _has_digit(value):
        return bool(parts.get("password")) or len(value) > 5
    return not (_SECRET_AS_A_NOUN.search(lead) or _may_be_prose_or_code(value, found))


def _is_random(value: str) -> bool:
    return _looks_generated(value) and len(re.findall(r"\d[A-Za-z]", value)) > 2


def _looks_generated(value: str) -> bool:
    return _has_digit(value) and bool(re.fullmatch("[!-~]{8,}", value)) and "](" not in value


def _is_random_password(value: str) -> bool:
    """Whether the value is what a password manager makes: too broken up to be words or code."""
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+|\S", value)
    is_mixed = value not in (value.lower(), value.upper()) and re.fullmatch("[!-~]{8,}", value)
    return bool(is_mixed) and len(value) < 2.5 * len(pieces)


def _may_be_prose_or_code(value: str, found: re.Match[str]) -> bool:
    """Whether a value with no digit may be the next word of a sentence, or a variable."""
    parts = found.groupdict()
    if parts.get("verb"):
        return parts.get("quote") not in ('"', "“")
    if not parts.get("sign") or parts["quoted"]:
        return False
    end = found.start("bare") + len(value)
    rest = found.string[end : end + 200].partition("\n")[0]
    if parts["sign"] == "=":  # as in a shell, unless it is a call's argument
        return rest.startswith((",", ")"))
    return not re.fullmatch(r"\s*(?:#.*)?", rest)


def _has_digit(value: str) -> bool:
    return any(map(str.isdigit, value))
