"""Words that suggest money, in English, Spanish and Portuguese. They err towards saying yes."""

import re
import unicodedata

# Long enough to mean money wherever they stand, even run together with other words.
_ANYWHERE = re.compile(
    r"fintech|financ|finanz|pay(?!load)|billing|bank|wallet|ledger|invoic|money|refund|stripe"
    r"|currenc(?<!concurrenc)|accounting|treasury|mortgage|bitcoin|remittance|pricing"
    r"|banco|bancari|pagament|pagos|factura|fatura|cobran|billetera|monedero|dinero|dinheiro"
    r"|carteira|cartera|boleto|contab|reembols|prestamo|emprestimo|nomina(?!l|t)|tesor(?:er|ar)ia"
    r"|(?<!pro)pago(?!d)|(?<!ac)credit|(?<!c)cash(?!ew)|transferencia|cuentas|fin ?tech"
)
_WORDS = re.compile(
    r"\b(?:bills?|contas|debits?|debito|loans?|tax|taxes|trading|crypto|checkout"
    r"|prices?|charges?|pagar|cobros?|banca|pix|caja|caixa|saldo|precios?|precos?|moneda|moeda"
    r"|impuestos?|impostos?|tarjetas?|cartao)\b"
)


def money_word(text: str) -> str | None:
    bare = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", bare).lower()
    unsplit = re.sub(r"[\W\d_]+", " ", bare).lower()  # for a name whose case is just irregular
    found = _ANYWHERE.search(unsplit) or _WORDS.search(words) or _WORDS.search(unsplit)
    return found[0] if found else None
