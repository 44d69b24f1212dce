"""The rules for when the service crawls what."""

from collections import defaultdict
from itertools import pairwise
from random import Random

import pytest

from crawlproj.service import schedule
from crawlproj.service.schedule import Batch, Mode, Record, SiteFacts, Underway

START = 1_000_000


def simulate(sites, seconds, crawl):
    """Ticks once a second. `crawl` gets each run as it starts, and updates the facts and records."""
    records, runs = defaultdict(Record), []
    for now in range(START, START + seconds):
        for site in sites.values():
            schedule.note_facts(records[site.site_id], site)
        for batch in schedule.due_batches(list(sites.values()), records, now)[0]:
            runs.append(run := Underway(batch, now))
            for site in batch.sites:
                crawl(site, records[site.site_id], run)
    return runs


@pytest.mark.parametrize("seed", range(2))
def test_pages_that_fall_due_one_by_one_are_on_time_and_share_runs(seed):
    random, gaps = Random(seed), []
    sites = {
        number: SiteFacts(number, "", max_age=300, next_due_at=START + random.uniform(0, 270), next_wait=270)
        for number in range(60)
    }

    def crawl(site, record, run):
        gaps.append(run.started_at - (site.next_due_at - 270))
        sites[site.site_id] = site._replace(next_due_at=run.started_at + 270)
        schedule.note_end(record, run, run.started_at, has_failed=False)

    runs = simulate(sites, 600, crawl)
    assert len(gaps) >= 120
    assert 270 <= min(gaps) <= max(gaps) <= 300
    assert len(runs) <= 600 / 13


def test_a_site_that_stays_due_is_tried_ever_less_often_until_the_user_touches_it():
    site = SiteFacts(1, "", max_age=300, is_unfinished=True)
    runs = simulate(
        {1: site},
        1100,
        lambda _, record, run: schedule.note_end(record, run, run.started_at, has_failed=False),
    )
    assert [later.started_at - run.started_at for run, later in pairwise(runs)] == [60, 120, 240, 300, 300]
    record = Record(ended_at=START, attempts=9)
    assert schedule.window_of(site._replace(next_due_at=START + 9), record).closes_at == START + 9
    schedule.note_facts(record, site._replace(instructions="new"))
    assert schedule.window_of(site, record).closes_at == START + 2


def test_a_site_that_crashes_runs_is_singled_out():
    sites = {number: SiteFacts(number, "", is_unfinished=True) for number in range(64)}

    def crawl(site, record, run):
        if 37 in run.batch.site_ids:
            schedule.note_crash(record, run, run.started_at)
        else:
            sites[site.site_id] = site._replace(is_unfinished=False)
            schedule.note_end(record, run, run.started_at, has_failed=False)

    assert len(simulate(sites, 60, crawl)) == 13
    assert [site.site_id for site in sites.values() if site.is_unfinished] == [37]


def test_which_sites_share_a_run():
    due = SiteFacts(0, "", is_unfinished=True)
    kinds = [{}, {}, {"is_large": True}, {"is_large": True}, {"is_paused": True}]
    kinds += [{"is_paused": True, "mode": Mode.ALL}, {"mode": Mode.ALL_AND_ACCEPT}, {}]
    sites = [due._replace(site_id=number, **kind) for number, kind in enumerate(kinds)]
    batches, _ = schedule.due_batches(sites, defaultdict(Record, {7: Record(speed_class=1)}), START)
    assert sorted(batch.site_ids for batch in batches) == [[0, 1], [2], [3], [5], [6], [7]]


def test_large_sites_leave_a_place_free_and_take_turns():
    quick, large = (Batch([SiteFacts(1, "", is_large=is_large)], Mode.DUE, 0) for is_large in (False, True))
    running = [Underway(large, START), Underway(large, START + 1)]
    assert (schedule.has_room(quick, running, 3), schedule.has_room(large, running, 3)) == (True, False)
    running.append(Underway(quick, START))
    assert schedule.run_to_displace(quick, running, START + 5) is None
    assert schedule.run_to_displace(quick, running, START + 20) is running[2]
    assert schedule.run_to_displace(large, running, START + 20) is None
    assert schedule.run_to_displace(large, running, START + 400) is running[0]
