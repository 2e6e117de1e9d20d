"""The name guard: a repository whose name suggests money never merges a fix by itself.

The same words, in English, Spanish and Portuguese, mark code that handles money. They err towards
saying yes, and settings can only add to the guard.
"""

import re
from collections.abc import Iterable

from bot.fixes.repos import RepoEntry
from bot.fixes.words import plain_words
from bot.settings.hunt import Hunt, is_among

# These mean money wherever they stand, even run together with other words.
_STEMS = r"""
    fin\ ?tech|financ|finanz|(?<!pa)pay(?!\ ?load)|billing|wallet|ledger|invoic|money|monetar
    |(?<!bio)(?<!data)(?<!data\ )(?<!question\ )(?<!tree)bank|(?<!con)(?<!oc)(?<!re)currenc
    |monetiz|refund|stripe(?!d)|accounting|bookkeep|treasury|mortgage|bitcoin|(?<!the\ )expense
    |remittance|pricing|(?<!ac)credit|(?<!c)cash(?!ew)|discount|coupon|voucher|gift\ ?card|tariff
    |subtotal|purchas|revenue|salar[yi]|insurance|overdraft|chargeback|surcharge|escrow
    |dividends|amortiza|reimburs|withdrawal|donation|commission(?!er|ing)|commerce|merchant
    |shopping\ ?cart|adyen|braintree|klarna|plaid|quickbooks|shopify|magento|chargebee|coinbase
    |banco(?!\ de\ da[dt]os)|bancari|pagament|(?<!pro)pago(?!d)|factura|fatura|cobran|billetera
    |monedero|dinero
    |dinheiro|carteira|cartera|boleto|contab|reembols|prestamo|emprestimo|nomina(?!l|t)
    |teso(?:u?r[ea]r)ia|transferencia|cuentas|descuento|desconto|comision|comissao|comissoes
    |presupuesto|orcamento|mensalidade|mensualidad|hipotec|inversiones|investimento|notas?\ ?fisca
    |tributa|carrito|carrinho|arancel|parcelamento
    |settlement|receivable|instal?lments?|dunning|(?<!git\ )check\ ?out|gratuit[yi]
    |underwrit|lemon\ ?squeezy
"""
_WORDS = r"""
    bills?|billed|billable|debits?|debts?|loans?|lending|tax|taxes|taxable|vat|gst|trading|prices?
    |priced|charges?|charged|fees?|fares?|cents|dollars?|euros?|usd|eur|gbp|brl|mxn|btc|wages?
    |profits?|funds|deposits?|withdraw|receipts?|royalt(?:y|ies)|rebates?|prorat\w+|iban|sepa|forex
    |(?:interest|exchange|hourly)\ rates?|(?:compound|accrued|simple)\ interest|interest\ due
    |(?:order|cart|grand|line|basket)\ totals?|promo\ codes?
    |contas|debitos?|pagar|cobros?|cobrar|banca|caja|caixa|saldos?|precios?|precos?|monedas?|moedas?
    |impuestos?|impostos?|tarjetas?|cartao|cartoes|tarifas?|taxas?|juros|intereses|iva|icms|nfs?e
    |cfdi|montos?|importes?|cuotas?|parcelas?|cupon(?:es)?|cupo(?:m|ns)|sueldos?|deudas?|dividas?
    |gastos?|despesas?|compras?|ventas?|vendas?|fretes?|estornos?|reais|centavos|recargos?|multas?
    |pix|carts?|shipping|premiums?|mrr|kyc|propinas?|gorjetas?
"""
# In a line of code these mostly mean something else: a sort `order`, a database `transaction`.
_ONLY_IN_NAMES = r"""
    subscription|suscripcion|assinatura|(?<!work)(?<!photo)(?<!bi)shop|storefront|boutique
    |(?:book|web|online|pet|\be)store|marketplace|retail|auction|budget|invest(?!ig)|brokerage
    |crowdfund|fundrais|crypto(?!graph)|blockchain|point\ of\ sale|tienda|comercio|\bloja|pedido
    |(?:\b|sis)(?:ventas|vendas)|(?<!sort\ )(?<!higher\ )(?<!work\ )(?<!import\ )\border(?!ly|ed)
    |transac[tc]?(?:ion(?!al)|ao|oes)|(?<!file\ )(?<!style\ )(?<!data\ )transfer(?!\ learning)
    |\bsettle|reconciliation|conciliac|booking|ticketing|loyalty|metering|shipping|cotiza|cotac[ao]
    |\be\ ?comm?(?:\b|\ ?(?:api|app|back|front))|(?<!stack\ )(?<!key\ )\bexchanges?\b
    |\b(?:cart|basket|sales|tax|fee|price|loan|bill|quote|stock|portfolio|account)s?\ ?
      (?:service|svc|api|app|manage|system|engine|calc|process|track)
    |\b(?:basket|sales|pos|pdv|erp|defi|trades?|traders?|funding|pensions?|stocks?|capital|iap
        |paddle|seguros|fiscal|recibos?|mercado|ordenes|cambio|claims|rents?|rentals?
        |fx|ach|nfts?|savings|tipping|tip\ (?:split|calc|jar)\w*)\b
"""
# These count only in a repository's name: in code, a `store` holds state.
_ONLY_OF_A_REPOSITORY = r"""
    (?<!event\ )(?<!data\ )(?<!value\ )(?<!kv\ )(?<!object\ )(?<!state\ )(?<!session\ )(?<!app\ )
    (?<!vector\ )(?<!file\ )(?<!cache\ )(?<!config\ )(?<!redux\ )\bstores?\b
"""
# In a repository's name these mostly mean something else.
_ONLY_IN_CODE = r"""
    \b(?:amounts?(?!\ of\b)|costs?|custos?|costos?|(?<!load\ )balances?|paid|unpaid|interest
        |valor|(?<!tool\ )tips?|(?<!mar\ )apr|apy|principal|gross|qty|cambio|troco)\b
"""
# People are called Bill, Price, Cash and Banks, so an owner is judged by fewer words. Each must
# end a word, as in `acmebank`.
_OF_AN_OWNER = r"""
    (?:bank|banking|banco|bancos|\bbanca|fin\ ?tech|finance|financial|finanzas|financas|capital
        |financ(?:ier|eir)[ao]s?|pay|payments?|payroll|pagos?|pagamentos?|billing|wallets?
        |credit|creditos?|\blending|\bloans|insurance|accounting|invoicing|money|treasury|trading
        |investments?|contabilidade?|cobranzas?|cobrancas?|seguros|stripe|paypal|adyen)\b
"""
_ANYWHERE = rf"{_STEMS}|\b(?:{_WORDS})\b"
_IN_CODE = re.compile(f"{_ANYWHERE}|{_ONLY_IN_CODE}", re.VERBOSE)
_IN_A_CODE_NAME = re.compile(_ONLY_IN_NAMES, re.VERBOSE)
_IN_A_REPO_NAME = re.compile(f"{_ANYWHERE}|{_ONLY_IN_NAMES}|{_ONLY_OF_A_REPOSITORY}", re.VERBOSE)
_IN_AN_OWNER = re.compile(_OF_AN_OWNER, re.VERBOSE)


def guarded_because(repo: RepoEntry, settings: Hunt) -> str | None:
    """Returns why the name guard covers the repository, or None if it doesn't."""
    # A symbolic link's name counts too: it may be all that says what the folder is for.
    names = [repo.name, repo.typed.rstrip("/").rpartition("/")[2]]
    for name in names:
        owner, _, own_name = name.rpartition("/")
        if word := _first_match(_IN_A_REPO_NAME, own_name) or _first_match(_IN_AN_OWNER, owner):
            return f"its name suggests money ({word})"
        for pattern in settings.money_patterns:
            if re.search(pattern, name, re.IGNORECASE):
                return f"its name matches {pattern} in hunt.money_patterns"
    if any(is_among(name, repo.names) for name in settings.money_repos):
        return "it is in hunt.money_repos"
    return None


def is_about_money(lines: Iterable[str], names: Iterable[str]) -> bool:
    """Whether lines of code, or the names of their folders, files and definitions, suggest money.

    Each name is read alone, so that `import/orders.py` isn't taken for "import order".
    """
    return any(_first_match(_IN_CODE, line) for line in lines) or any(
        _first_match(_IN_CODE, name) or _first_match(_IN_A_CODE_NAME, name) for name in names
    )


def _first_match(pattern: re.Pattern[str], text: str) -> str | None:
    # The second reading is for a word whose case is just irregular, as in `bIlls`.
    found = pattern.search(plain_words(text)) or pattern.search(plain_words(text, by_case=False))
    return found[0] if found else None
