"""The one line that ends a run under the add-on."""

from collections.abc import Mapping
from typing import Any

from crawlproj.addon.result_tables import Outcome
from crawlproj.changes.kinds import Kind
from crawlproj.common.times import HOUR, MINUTE

NOT_SAVED = "memory/not_saved/"
"""With a reason after it, the stat of the downloads that could not be saved for that reason."""
OLDEST_REPLAY = "memory/oldest_replay_seconds"


def summary_line(name: str, stats: Mapping[str, Any], outcome: Outcome) -> str:
    downloaded, confirmed, replayed = (
        stats.get(f"memory/{how}", 0) for how in ("downloaded", "not_modified", "replayed")
    )
    oldest = f" (the oldest from {_age(stats.get(OLDEST_REPLAY, 0))} ago)" * bool(replayed)
    pages = f"{downloaded:,} downloaded, {confirmed:,} not modified, {replayed:,} replayed{oldest}"
    changes = ", ".join(f"{outcome.changes[kind]:,} {kind}" for kind in (Kind.NEW, Kind.CHANGED, Kind.GONE))
    reasons = {
        key.removeprefix(NOT_SAVED): count for key, count in stats.items() if key.startswith(NOT_SAVED)
    }
    why = (
        f" No download was saved: {max(reasons, key=reasons.__getitem__)}."
        if reasons and not confirmed + replayed
        else ""
    )
    return f"{name}: {pages}; results: {changes}.{why}"


def _age(seconds: float) -> str:
    return f"{seconds / HOUR:.0f} h" if seconds >= 2 * HOUR else f"{seconds / MINUTE:.0f} min"
