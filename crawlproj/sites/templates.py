"""The SQL for each origin's template, and for the history of the edits that the site made to it."""

from typing import NamedTuple, Self

import orjson

from crawlproj.common.text import json_text
from crawlproj.content.template import NO_TEMPLATE, Template
from crawlproj.sites.registry import revise_pages
from crawlproj.store.database import Database

RUNS_UNTIL_VOLATILE = 3


class Streak(NamedTuple):
    """In how many runs in a row a place, or a line in it, has differed."""

    runs: int
    figures: list[int]
    """For a line, which of its numbers and dates have."""
    keys: list[str]
    """Some of the last run's edits there."""

    @property
    def is_volatile(self) -> bool:
        return self.runs >= RUNS_UNTIL_VOLATILE


class EditHistory(NamedTuple):
    """What earlier runs have shown of a site's own edits."""

    alike: dict[str, float]
    """The keys of edits that most pages got, and when. Pages that are visited later get them too."""
    streaks: dict[str, Streak]

    @classmethod
    def from_json(cls, text: str | None) -> Self:
        alike, streaks = orjson.loads(text or "[{}, {}]")
        return cls(alike, {place: Streak(*streak) for place, streak in streaks.items()})


class Known(NamedTuple):
    """A row of `templates`."""

    template: Template = NO_TEMPLATE
    sampled_from: int = 0
    history: EditHistory = EditHistory({}, {})


class _Row(NamedTuple):
    origin: str
    template: str | None
    sampled_from: int | None
    history: str | None


def templates_of(db: Database, site_id: int) -> dict[str, Known]:
    """What is known of a site, by origin."""
    rows = db.rows(
        _Row, f"SELECT {', '.join(_Row._fields)} FROM templates WHERE site_id = :site", site=site_id
    )
    return {
        row.origin: Known(
            Template.from_json(row.template) if row.template else NO_TEMPLATE,
            row.sampled_from or 0,
            EditHistory.from_json(row.history),
        )
        for row in rows
    }


def set_template(db: Database, site_id: int, origin: str, template: Template, sampled_from: int) -> None:
    _set(db, site_id, origin, template=template.to_json(), sampled_from=sampled_from)
    revise_pages(db, site_id)


def set_history(db: Database, site_id: int, origin: str, history: EditHistory) -> None:
    _set(db, site_id, origin, history=json_text(history))


def _set(db: Database, site_id: int, origin: str, **columns: object) -> None:
    db.run(
        f"""INSERT INTO templates (site_id, origin, {", ".join(columns)})
        SELECT site_id, :origin, {", ".join(f":{name}" for name in columns)} FROM sites WHERE site_id = :site
        ON CONFLICT (site_id, origin)
        DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in columns)}""",
        site=site_id,
        origin=origin,
        **columns,
    )
