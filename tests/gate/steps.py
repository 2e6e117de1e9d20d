"""What the gate's tests do again and again."""

from bot.forge.protocol import APPROVE_LABEL


class Killed(BaseException):
    """Nothing in the product catches this, so nothing gets the chance to tidy up."""


def die(*args, **options):
    raise Killed


def countersign(pull, by="owner"):
    pull.review(by=by)
    pull.label(APPROVE_LABEL, by=by)


def reason(site, *flags, name="EVO-0001"):
    """Runs the gate, and gives its reason for one proposal; None if it had nothing to say."""
    _, rulings = site.gate(*flags)
    return rulings[name][1] if name in rulings else None


def remarks(pull):
    return [comment.body for comment in pull.comments if comment.author.endswith("[bot]")]
