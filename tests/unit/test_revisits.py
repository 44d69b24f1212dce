"""The rules of `max_age=auto`, alone and in the simulator."""

import random

import pytest

from benchmarks.revisit import daily_crawl, generate_mix, simulate
from crawlproj.sites.revisits import LONGEST, SHORTEST, ChangeRate, Learned, Schedule, Trust


@pytest.mark.parametrize("rate", [0.05, 0.5, 2])
def test_a_rate_is_learned_from_visits_that_see_only_whether_it_changed(rate):
    chance, change_rate, estimates = random.Random(1), ChangeRate(), []
    for _ in range(4000):
        change_rate = change_rate.after_visit(0.5, changed=chance.expovariate(rate) < 0.5)
        estimates.append(change_rate.rate)
    assert sum(estimates) / len(estimates) == pytest.approx(rate, rel=0.3)


def test_no_page_waits_over_30_days_even_for_its_run_and_busier_ones_wait_less():
    chance = random.Random(1)
    for _ in range(2000):
        gap = chance.uniform(SHORTEST, 1)
        schedule, jitter = Schedule(10 ** chance.uniform(-3, 2), gap, chance.random()), chance.random()
        quiet, busy = (schedule.wait(ChangeRate(changes, 80), jitter, is_dated=True) for changes in (0, 50))
        assert 0 < busy <= quiet <= LONGEST - gap


def test_trust_is_earned_slowly_and_lost_quickly():
    trust = Trust()
    assert trust.level == 0
    for _ in range(50):
        trust = trust.after_visit(1, changed=True)
    assert trust.level > 0.95
    for _ in range(5):
        trust = trust.after_visit(0, changed=True)
    assert trust.level < 0.25


def test_what_was_learned_is_stored_whole():
    learned = Learned(trust=Trust(3, 1, 4, 3)).tuned([(ChangeRate(1, 50), True)], [0, 0.5, 1], now=1)
    assert Learned.from_json(learned.to_json()) == learned


def test_the_daily_crawl_that_all_is_measured_against():
    requests, staleness = daily_crawl([[0, 4.3, 4.3001], [5]], days=10)
    assert requests == pytest.approx(15, abs=0.1)
    assert staleness == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("sitemap", "gap", "most_requests"),
    [
        (None, 1 / 8, 0.8),
        (None, 1, 1),
        ("truthful", 1 / 8, 0.35),
        ("frozen", 1 / 8, 0.85),
        ("now", 1 / 8, 0.85),
    ],
)
def test_as_fresh_as_a_daily_crawl_for_fewer_requests(sitemap, gap, most_requests):
    result = simulate(generate_mix("static", seed=1, pages=200, days=150), gap, sitemap)
    assert result["staleness"] <= 1.1
    assert result["requests"] < most_requests
