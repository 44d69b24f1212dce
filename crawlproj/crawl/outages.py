"""Tells a site's subscribers once that it is held or keeps failing, and once that it is back."""

from collections import defaultdict
from enum import StrEnum
from typing import NamedTuple

from crawlproj.changes.kinds import Kind
from crawlproj.common.text import one_line
from crawlproj.common.times import shown_time
from crawlproj.common.urls import origin_of
from crawlproj.crawl.report import Problem
from crawlproj.notify import outbox, subscribers
from crawlproj.notify.targets import key_of
from crawlproj.sites.frontier import RunInfo
from crawlproj.sites.registry import Sites
from crawlproj.sites.status import count_left
from crawlproj.store.database import Database

_FAILED_RUNS_TO_TELL = 3
_LONGEST_TITLE = 200


class _Told(StrEnum):
    """What the subscribers have last heard. It heads the message."""

    HELD = "Held back"
    FAILING = "Failing"


class _State(NamedTuple):
    site_id: int
    name: str
    checked: int | None
    failed_runs: int
    trouble_since: float | None
    trouble_told: str | None


def note_outages(db: Database, run: RunInfo, problems: list[Problem], holds: dict[int, str]) -> None:
    """Call it when a finished run's outcome is stored. A run that has asked a site nothing says nothing."""
    causes = {
        site_id: str(problem)
        for problem in reversed(problems)
        if problem.makes_run_incomplete
        for site_id in problem.site_ids
    }
    query = f"""SELECT {", ".join(_State._fields)} FROM run_sites CROSS JOIN sites USING (site_id)
        WHERE run_id = :run AND (problem IS NOT NULL OR failed_runs > 0)"""
    for site in db.rows(_State, query, run=run.run_id):
        cause, is_held = causes.get(site.site_id), site.site_id in holds
        if cause and (is_held or site.checked or count_left(db, site.site_id, run.started_at)):
            _store(db, state := _after_failure(db, site, cause, run.started_at, is_held=is_held))
            if state.trouble_told:
                _tell_rows(db, site.site_id, state.trouble_told, problems)
        elif not cause and site.checked:
            _tell_of_end(db, site)
            _tell_rows(db, site.site_id, "Back", [])
            _store(db, site._replace(failed_runs=0, trouble_since=None, trouble_told=None))


def _after_failure(db: Database, site: _State, cause: str, now: float, *, is_held: bool) -> _State:
    since, runs, told = site.trouble_since or now, site.failed_runs + 1, site.trouble_told
    if is_held and told != _Told.HELD:
        _post(db, site, told := _Told.HELD, f"{cause}.")
    elif not told and runs >= _FAILED_RUNS_TO_TELL and not _is_logged_as_broken(db, site):
        _post(db, site, told := _Told.FAILING, f"{cause}. Every run since {shown_time(since)} has failed.")
    return site._replace(failed_runs=runs, trouble_since=since, trouble_told=told)


def _tell_of_end(db: Database, site: _State) -> None:
    since = shown_time(site.trouble_since)
    if site.trouble_told == _Told.HELD:
        _post(db, site, "No longer held back", "The site has recovered, or its answers have been believed.")
    elif site.trouble_told:
        _post(db, site, "Back", f"The site works again. It had been failing since {since}.")


def _is_logged_as_broken(db: Database, site: _State) -> bool:
    """Whether the change log says so of every start URL. Then the digest tells of it, and of its end."""
    query = """SELECT 1 FROM starts CROSS JOIN urls USING (url_id)
        WHERE site_id = :site AND trouble IS DISTINCT FROM :broken
            AND coalesce(status_code, 0) NOT BETWEEN 300 AND 399 LIMIT 1"""
    return not db.value(query, site=site.site_id, broken=Kind.BROKEN)


def _post(db: Database, site: _State, heading: str, text: str) -> None:
    for subscriber in subscribers.site_subscribers(db, [site.site_id]):
        outbox.post(db, subscriber.subscriber_id, f"{heading}: {Sites(db).get(site.site_id).title}", text)


def _tell_rows(db: Database, site_id: int, heading: str, problems: list[Problem]) -> None:
    """Tells a row's own target of the problems that concern its rows. Without any, they are over."""
    found = subscribers.site_subscribers(db, [site_id], with_rows=True)
    told_already = {each.target for each in found if not each.is_of_rows}
    if not (of_rows := [each for each in found if each.target not in told_already]):
        return
    site = Sites(db).get(site_id)
    causes = {
        each.subject: each for each in problems if each.makes_run_incomplete and site_id in each.site_ids
    }
    concerned: dict[str | None, dict[str, Problem | None]] = defaultdict(dict)
    for url, watches in site.watches.items():
        cause = next((causes[each] for each in (url, origin_of(url), site.name, "") if each in causes), None)
        for watch in watches if cause or not problems else ():
            concerned[watch.target_key][watch.name or url] = cause
    for subscriber in of_rows:
        rows = concerned[key_of(subscriber.target)]
        if rows and subscriber.knows_of_outage != bool(problems):
            text = "\n".join(dict.fromkeys(f"{each or 'The trouble is over'}." for each in rows.values()))
            title = one_line(f"{heading}: {', '.join(rows)}", _LONGEST_TITLE)
            outbox.post(db, subscriber.subscriber_id, title, text)
            subscribers.set_knows_of_outage(db, subscriber, knows=bool(problems))


def _store(db: Database, site: _State) -> None:
    db.run(
        """UPDATE sites SET failed_runs = :runs, trouble_since = :since, trouble_told = :told
        WHERE site_id = :site""",
        site=site.site_id,
        runs=site.failed_runs,
        since=site.trouble_since,
        told=site.trouble_told,
    )
