"""Recognises a security fix by its words and its patch. In doubt, the answer is yes."""

import re
from collections.abc import Sequence

from bot.fixes.words import plain_words
from bot.languages import is_test
from bot.text.diffs import FileChange

_ENGLISH = r"""
    \b(security|insecure\w*|vulns?|vulnerab\w+|exploit\w*|attack\w*|malicious\w*|untrusted
      |crafted|cve|cwe|ghsa|rustsec|xss|csrf|xsrf|ssrf|xxe|ssti|rce|idor|redos|re\ do\ s|mitm
      |toctou|clickjack\w*|spoof\w*|hijacking|smuggl\w+|impersonat\w+|tamper\w*|forged|forgery
      |unauthori[sz]ed|unauthenticated|unsanitized|brute\ ?forc\w+|backdoor|timing\ (oracle|leak))\b
    | \b(sql|command|shell|code|html|script|header|crlf|template|ldap|xpath|log|argument|prompt
        |csv|formula|query|regex|option)\ injections?\b
    | \b(path|(?<!parallel\ )directory)\ traversal | (?<!my\ )\bsqli\b
    | \b(zip|tar)\ ?slip | \b(zip|decompression|xml)\ bomb
    | \bcross\ site | \bopen\ redirect | \bprototype\ pollution | \bdenial\ of\ service
    | \b(buffer|heap)\ over(flow|run|read) | \buse\ after\ free | \bdouble\ free
    | \bout\ of\ bounds\ (read|write) | \b(remote|arbitrary)\ (code|commands?|files?)\b
    | \bprivilege\w*\ escalat | \bescalat\w+\ (\w+\ )?privilege | \bsession\ fixation
    | \b(memory|resource)\ exhaustion | \b(permission|authori[sz]ation|ownership)\ checks?\b
    | \baccount\ takeover | \bsandbox\ escape | \bconstant\ time\ compar | \bcatastrophic\ backtrack
    | \b(any(one|body)|any\ user|other\ users?|another\ user|non\ admins?|anonymous\ users?)
      \ (\w+\ ){0,2}(can|could)\ (read|see|view|access|delete|edit|log|download|change|reset)
    | \bwithout\ (\w+\ ){0,2}(auth(?!or\b)|(log|sign)(g?ing|g?ed)?\ ?in\b|password|permission
        |credential|(token|session|api\ key)\b)
    | \b((an)?other|different|wrong)\ (user|customer|tenant|account|org|organi[sz]ation|people)s?\b
    | \b(some(one|body)\ else\ s|cross\ (tenant|user|account|origin)|(user|account)\ enumeration)\b
    | \b(belongs?\ to|owned\ by)\ (\w+\ ){0,3}(caller|user|requester|tenant|account)\b
    | \b(caller|user|requester)\ (\w+\ )?owns\b | \bmass\ assign
    | \b(requires?|enforces?)\ (\w+\ )?(auth(?!or\b)|log\ ?in|admin|https|tls)
    | \b(cors|csp|hsts|http\ ?only|same\ ?site|access\ control)\b | \bprepared\ statement
    | \b(un)?parameteri[sz](?!\w+\ (\w+\ ){0,2}tests?\b)
    | \b(outside|out\ of|escapes?)\ (\w+\ ){0,3}(director(y|ies)|dir|folder|root|sandbox)\b
"""
# A vulnerability is often described without being named. In these subjects most bugs are one.
_SUBJECTS = r"""
    \b(jwts?|oauth|o\ auth|oidc|saml|sso|mfa|two\ factor|acls?|rbac|privileges?|tenants?
      |(en|de)crypt\w*|unencrypted|saniti[sz]\w+|unescaped|unquoted|deseriali[sz]\w+|unpickl\w+
      |is\ admin|(role|admin|access|owner)\ checks?|admin\ only|(session|auth)\ cookies?
      |(raw|as)\ html|plain\ http|world\ (read|writ)able|secure\ flag
      |(request|user)\ (input|supplied|controlled))\b
"""
_SPANISH_AND_PORTUGUESE = r"""
    \b(seguridad|seguranca|insegur[oa]s?|vulnerave\w+|atacantes?|ataques?|malicios[oa]s?
      |suplantacion|falsificac\w+)\b
    | \b(inyeccion|injecao)\ (?!de\ dependencia) | \b(denegacion|negacao)\ de\ servi
    | \b(escala\w+|elevac\w+)\ de\ privilegio | \b(no|nao)\ (autorizad|autenticad)
    | \b(sin|sem)\ (autentica|autoriza|contrasena|senha) | \b(ejecucion|execucao)\ remota
    | \b(verificac|comprobac|validac)\w+\ (\w+\ )?de\ (permiss|permiso)
    | \b(cualquiera|(cualquier|qualquer)\ (usuario|pess?oa|persona|um))\ (puede|pode|consegue)
    | \b(otr|outr)[oa]s?\ (usuari|cliente) | \b(sin\ iniciar\ sesion|sem\ (\w+\ )?login)
    | \b(recorrido|salto|travessia)\ de\ (directorio|diretorio|ruta|caminho)
"""
_JAPANESE = r"""
    脆弱|ぜい弱|セキュリティ|攻撃|悪意|悪用|インジェクション|トラバーサル|クロスサイト|なりすま|改ざん|改竄
    |権限昇格|不正(アクセス|ログイン)|漏洩|漏えい|乗っ取|任意の?(コード|コマンド|ファイル)|オープンリダイレクト
    |(他の|別の|他)ユーザ|他人の|(認証|認可|権限|ログイン).{0,8}(回避|バイパス|迂回|なしで|せずに|漏れ|すり抜)
"""
_SECURITY_TERM = re.compile("|".join((_ENGLISH, _SPANISH_AND_PORTUGUESE, _JAPANESE)), re.VERBOSE)
_SUBJECT = re.compile(_SUBJECTS, re.VERBOSE)
# A pair counts only where one sentence has both: what is protected, and what happened to it.
_PAIRS = (
    (
        r"\b(auth|authenticat\w+|authori[sz]\w+|log ?in|permissions?|access control|acl|passwords?"
        r"|signatures?|certificates?|2fa|mfa|jwt|autentica\w+|autoriza\w+|permisos?|permiss\w+"
        r"|contrasenas?|senhas?)\b",
        r"\b(bypass\w*|circumvent\w*|(not|never|t) (checked|verified|enforced|validated)|unchecked"
        r"|missing (\w+ ){1,2}check|elu[ds]\w+|eva[ds]i\w+|salta\w*|omision|burla\w*|contorn\w+)\b",
    ),
    (
        r"\b(passwords?|secrets?|credentials?|(api|private) keys?|(access|auth|api|session) tokens?"
        r"|sensitive|contrasenas?|senhas?|credencia\w+|secretos?|segredos?)\b",
        r"\b(leak\w*|expos\w+|disclos\w+|logged|logs|plain ?text|clear ?text|redact\w*|hard ?coded"
        r"|shown|printed|returned|included|visible|texto (plano|puro|claro)"
        r"|fuga|filtra\w+|expon\w+|expuest\w+|expo[es]\w*|vaza\w*)\b",
    ),
    (
        r"\b((un)?escap\w+|saniti[sz]\w+|sanea\w*)\b",
        r"\b(html|(?<!table )(?<!column )headers?|sql|shell|entrada|uploads?"
        r"|user (input|supplied|provided|controlled)|(outside|out of) the)\b",
    ),
    (
        r"\b(expired|revoked|invalid|wrong|empty|unsigned|any) (\w+ )?(jwt|password|signature"
        r"|certificate|session)s?\b(?! list)|\b(expired|revoked|unsigned) (\w+ )?tokens?\b",
        r"\b(accept\w*|reject\w*|still (valid|works?))\b",
    ),
    (
        r"\b(tokens?|sessions?|jwts?|otps?|nonces?|api keys?|passwords?"
        r"|(reset|magic|invit\w+|login|verification) (links?|codes?))\b",
        r"\b((never|not|t|no|nao|nunca) (\w+ )?(expir|caduc)\w+|expiry|expiration|invalidat\w+"
        r"|revok\w+|reus\w+|replay\w*|single use|(stays?|remains?|still) valid|log ?out"
        r"|guess\w*|predictable|random|md|sha|unsalted|surviv\w+)\b",
    ),
    (
        r"\b(redirect\w*|urls?|hosts?|origins?|domains?|uploads?)\b",
        r"\b((allow|white|deny|block|black) ?list\w*|(un)?trusted|unvalidated|arbitrary"
        r"|(external|any) (site|host|domain|origin|url)s?"
        r"|localhost|loopback|(internal|private) (address|network|ip)\w*)\b",
    ),
    (
        r"\b(signatures?|hmac|certificates?|tls|ssl|jwts?|firmas?|assinaturas?)\b"
        r"(?<!function signature)",
        r"\b((un)?verif\w+|valida\w+|check\w*|webhooks?)\b",
    ),
    (
        r"\b(deactivated|disabled|suspended|banned|blocked|deleted|removed|inactive|locked|former"
        r"|anonymous|logged out|regular|ordinary|non) (\w+ )?(user|account|member|admin)s?\b"
        r"|\b(anonymous visitors?|guests?|viewers?)\b",
        r"\b(can|could|able|still|keeps?|retains?|access|(log|sign)\w* ?in|reject\w*|sessions?)\b",
    ),
    (
        r"\b(log ?in|sign ?in|passwords?|otp)\b",
        r"\b(rate limit\w*|throttl\w+|lock ?out|attempts|reveals?|timing)\b",
    ),
    (
        r"\b(private|unpublished|confidential|restricted|(every|other|another) team)",
        r"\b(public\w*|visible|appears?|shown|leak\w*|expos\w+|everyone|can (list|read|see))\b",
    ),
    (r"\b(sql|quer(y|ies)|shell)\b", r"\b(concatenat\w+|interpolat\w+|(bind|bound) param\w+)\b"),
)
_PAYLOAD = re.compile(
    r"""'\s*or\s+'?\d'?\s*=\s*'?\d|;\s*drop\s+table|union\s+select|<script>\s*alert|onerror\s*="""
    r"|javascript:alert|/etc/(passwd|shadow)|__proto__|169\.254\.169\.254|[;&|]\s*rm -rf"
    r"|<!entity|(?-i:\bD?DoS\b)|\bevil\.(com|example)|(?<!\.)\.\.(/|\\|%2f)|%2e%2e",
    re.IGNORECASE,
)
# In code, `../` mostly leads to a file of the project's own.
_OWN_FILE = re.compile(r"\b(import|from|require|mock|include\w*|__dirname)\b|\]\(")
_DANGEROUS = re.compile(
    r"shell\s*=\s*True|verify\s*=\s*False|\bos\.system\(|(?<![\w.])eval\(|\byaml\.load\("
    r"|\bpickle\.loads?\(|\.innerHTML\b|dangerouslySetInnerHTML|InsecureSkipVerify|mark_safe\("
    r"|rejectUnauthorized:\s*false|\bmktemp\(|\.extractall\("
    r"""|(?i:["'`](select|insert|update|delete)\b.*\b(where|values)\b.*(\{|["']\s*[+%]))"""
)
_PROTECTIVE = re.compile(
    r"compare_digest|timingSafeEqual|ConstantTimeCompare|safe_load|defusedxml|shlex\.quote"
    r"|secure_filename|safe_join|DOMPurify|html\.escape|html\.EscapeString|escapeHtml"
    r"|login_required|permission_required|htmlspecialchars|bleach\.clean|(?<![\w.])escape\("
)
_GUARDS_ACCESS = re.compile(
    r"authenticat|authori[sz]|autentic|autoriz|\bauth\b|\bis (admin|staff|superuser)\b"
    r"|\b(has|check|verify|validate|require|can) (password|permission|signature|access|jwt|role)"
    r"|\b(check|verify) token"
)


def is_security_text(text: str) -> bool:
    """Whether text in English, Spanish, Portuguese or Japanese speaks of a vulnerability."""
    return _is_vulnerability(text) or bool(_SUBJECT.search(plain_words(text)))


def is_security_patch(changes: Sequence[FileChange], enclosing: Sequence[str] = ()) -> bool:
    """Whether a patch looks like a security fix.

    Such a patch names a vulnerability, tests with an attack, trades a dangerous call for a safe
    one, or changes who is let in. `enclosing` are the lines that open the blocks around its
    changes.
    """
    added = [text for c in changes for text in (c.path, *(line.text for line in c.added))]
    source = [change for change in changes if not is_test(change.path)]
    old = "\n".join(line.text for change in source for line in change.removed)
    new = "\n".join(line.text for change in source for line in change.added)
    code = " ".join([*(change.path for change in source), old, new, *enclosing])
    return (
        bool(_GUARDS_ACCESS.search(plain_words(code)))
        or any(_is_vulnerability(t.replace("../", "") if _OWN_FILE.search(t) else t) for t in added)
        or len(_DANGEROUS.findall(old)) > len(_DANGEROUS.findall(new))
        or len(_PROTECTIVE.findall(new)) > len(_PROTECTIVE.findall(old))
    )


def _is_vulnerability(text: str) -> bool:
    sentences = [plain_words(sentence) for sentence in re.split(r"[.!?]\s|\n\s*\n", text)]
    is_named = any(_SECURITY_TERM.search(each) or _has_pair(each) for each in sentences)
    return is_named or bool(_PAYLOAD.search(text))


def _has_pair(sentence: str) -> bool:
    return any(re.search(one, sentence) and re.search(other, sentence) for one, other in _PAIRS)
