"""The rules that tell a site's bad day from real losses.

An answer that would cost a known page is first a doubt. When the run has nothing else to do, the other pages
say whether to believe it.
"""

from collections import Counter
from collections.abc import Sequence
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from crawlproj.common.times import DAY

FEWEST_PAGES = 10
"""In a smaller site, all pages may well be gone at once."""
MOST_PROBES = 10
_FEWEST_LOOKALIKES = 3
_RUNS_THAT_AGREE = 3


class Loss(StrEnum):
    """What an answer would do to its page."""

    GONE = "gone"
    MOVED = "moved"
    FORBIDDEN = "forbidden"
    REPLACED = "replaced"
    """By a short page that may tell of an outage."""
    REWRITTEN = "rewritten"
    """By a short page that is suspicious only if others say the same."""


class Doubt(NamedTuple):
    """An answer that has yet to be believed."""

    url: str
    loss: str
    text_hash: str
    old_text_hash: str
    first_at: float
    last_at: float
    runs: int
    held: bool
    visited_at: float
    """Later than `last_at` if a visit has failed since."""
    left_sitemap: bool

    @property
    def has_lasted(self) -> bool:
        return has_lasted(self.runs, self.last_at - self.first_at)


class Evidence(NamedTuple):
    """How the pages without a doubt are doing."""

    healthy: int
    """They have answered well since the doubts began."""
    unasked: int
    """They have not been asked since."""
    others: int
    """Those that fail, and the start page, which vouch for nothing."""
    probes: int
    """Of these, those that this run has asked for only to find out."""
    healthy_probes: int


class Judgement(Enum):
    """What to do about doubts."""

    BELIEVE = auto()
    HOLD = auto()
    WAIT = auto()
    """Too few pages have been seen to tell."""


def has_lasted(runs: int, seconds: float) -> bool:
    """Whether enough runs, over enough time, agree on what was held back."""
    return runs >= _RUNS_THAT_AGREE and seconds >= DAY


def lookalikes(doubts: Sequence[Doubt]) -> list[Doubt]:
    """The doubts whose pages used to differ, and now say the same as several others."""
    old_texts = _old_texts(doubts)
    return [each for each in doubts if each.text_hash and old_texts[each.text_hash] >= _FEWEST_LOOKALIKES]


def losses_among(doubts: Sequence[Doubt]) -> list[Doubt]:
    """The doubts that count towards a bad day. Pages that were each replaced by another text were edited."""
    old_texts = _old_texts(doubts)
    is_edited = len({each.text_hash for each in doubts if each.loss == Loss.REPLACED}) >= _FEWEST_LOOKALIKES
    return [
        each
        for each in doubts
        if not each.text_hash
        or old_texts[each.text_hash] > 1
        or (each.loss == Loss.REPLACED and not is_edited)
    ]


def judge(losses: Sequence[Doubt], evidence: Evidence) -> Judgement:
    """A site has a bad day if most of its pages are lost, or most of those that were asked."""
    lost = len(losses)
    known = lost + evidence.healthy + evidence.unasked + evidence.others
    if known < FEWEST_PAGES:
        # Lookalikes count in a site of any size, so one more page must have been seen.
        may_be_lookalikes = all(each.text_hash for each in losses) and not evidence.healthy
        return Judgement.WAIT if may_be_lookalikes and evidence.unasked else Judgement.BELIEVE
    if 2 * lost > known:
        return Judgement.HOLD
    is_announced = all(each.left_sitemap for each in losses)
    if is_announced or evidence.healthy >= lost or 2 * evidence.healthy_probes > MOST_PROBES:
        return Judgement.BELIEVE
    return Judgement.HOLD if evidence.probes >= MOST_PROBES else Judgement.WAIT


def described(doubts: Sequence[Doubt]) -> str:
    """What was seen, in words."""
    losses = Counter(each.loss for each in doubts)
    if losses.keys() <= {Loss.REPLACED, Loss.REWRITTEN}:
        return f"{len(doubts):,} pages that differed now say the same, such as {doubts[0].url}"
    names = " or ".join(name for name, _ in losses.most_common())
    return f"{len(doubts):,} pages are {names} at once, such as {doubts[0].url}"


def _old_texts(doubts: Sequence[Doubt]) -> Counter[str]:
    """How many different texts each new one has replaced."""
    return Counter(new for new, _ in {(each.text_hash, each.old_text_hash) for each in doubts})
