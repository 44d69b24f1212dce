import random

from crawlproj.fetching.pacing import ConcurrencyLimit


def sizes_after(window, latencies):
    sizes = []
    for latency in latencies:
        window.answered(latency)
        sizes.append(window.size)
    return sizes


def test_quick_or_steady_answers_keep_the_window_open():
    assert set(sizes_after(ConcurrencyLimit(4), [0.001, 0.4] * 20)) == {4}
    assert set(sizes_after(ConcurrencyLimit(4), [3.0] * 20)) == {4}


def test_a_host_that_slows_down_gets_one_request_until_it_recovers():
    window = ConcurrencyLimit(4)
    assert sizes_after(window, [0.1] * 5 + [3.0] * 3)[-1] == 1
    assert sizes_after(window, [0.1] * 20)[-1] == 4


def test_a_host_that_stays_slow_gets_its_window_back():
    assert sizes_after(ConcurrencyLimit(4), [0.1] + [3.0] * 400)[-1] == 4


def test_a_failure_shrinks_the_window():
    window = ConcurrencyLimit(4)
    window.back_off()
    assert window.size == 2


def test_size_stays_between_one_and_the_largest():
    chance = random.Random(4)
    for largest in range(1, 17):
        latencies = [chance.expovariate(1) ** 3 for _ in range(300)]
        assert set(sizes_after(ConcurrencyLimit(largest), latencies)) <= set(range(1, largest + 1))
