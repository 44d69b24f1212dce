"""Queues, loops, `Retry` and `Dispatcher`, with elements that need no network."""

import asyncio
import random
from collections import Counter

import pytest

from crawlproj.chain import Chain, Dispatcher, Element, InputError, Print, Retry, outputs
from crawlproj.chain.flow import QUEUE_LENGTH


class Apply(Element):
    def __init__(self, function):
        self.function = function

    def process(self, value):
        yield from self.function(value.content)


class Dawdle(Element):
    def __init__(self):
        self.now = self.most = self.done = 0

    async def process(self, value):
        self.now += 1
        self.most = max(self.most, self.now)
        for _ in range(30):
            await asyncio.sleep(0)
        self.now -= 1
        self.done += 1
        yield value


class Impatient(Retry):
    def delay(self, attempt):
        return 0


def same():
    return Apply(lambda content: [content])


def flaky(*attempts):
    """Each attempt gives its values, and all but the last then fail."""
    remaining = list(attempts)

    def attempt(_):
        yield from remaining.pop(0)
        if remaining:
            raise InputError("not yet")

    return Apply(attempt)


def test_a_slow_element_holds_a_fast_one_back():
    slow, leads = Dawdle(), []

    def count(limit):
        for number in range(limit):
            leads.append(number - slow.done)
            yield number

    assert outputs(Chain(Apply(count), slow), 200) == list(range(200))
    assert max(leads) <= QUEUE_LENGTH + 2


@pytest.mark.parametrize("fan_out", [1, 100], ids=["long", "wide enough to overflow to disk"])
def test_a_loop_ends(fan_out):
    def children(text):
        first = int(text) * fan_out + 1
        return (f"{number:0200}" for number in range(first, min(first + fan_out, 5000)))

    head = same()
    chain = Chain(head, Apply(children), head).expose(head)
    assert list(map(int, outputs(chain, "0"))) == list(range(5000))


@pytest.mark.parametrize("seed", range(10))
def test_any_wiring_delivers_each_value_along_each_path(seed):
    chance = random.Random(seed)
    links = [chance.sample(range(5), chance.randint(1, 3)) for _ in range(5)]
    steps = [Apply(lambda hops: [hops - 1] * 2 if hops else []) for _ in links]
    elements = [chance.choice([step, Chain(step), Dispatcher(step, 3), Retry(step)]) for step in steps]
    chain = Chain(elements[0])
    for element, targets in zip(elements, links, strict=True):
        chain.expose(element)
        for target in targets:
            chain.branch(element, elements[target])

    def expected(index, hops):
        onward = [each for target in links[index] for each in expected(target, hops - 1)] if hops else []
        return [hops - 1, *onward] * 2 if hops else []

    assert Counter(outputs(chain, 4)) == Counter(expected(0, 4))


@pytest.mark.parametrize(
    "around",
    [lambda inner: inner, lambda inner: Chain(same(), inner), Retry, lambda inner: Dispatcher(inner, 8)],
)
def test_a_dispatcher_runs_just_so_many_at_once(around):
    slow = Dawdle()
    assert sorted(outputs(Chain(Apply(range), around(Dispatcher(slow, 3))), 20)) == list(range(20))
    assert slow.most == 3


def test_retry_repeats_no_output_and_loses_none():
    assert outputs(Impatient(flaky("aa", "b", "abaac")), None) == list("aabac")


def test_nested_retries_repeat_nothing_to_a_sink(capsys):
    outputs(Impatient(Impatient(Chain(flaky("a", "ab", "a", "abb"), Print()), times=1), times=1), None)
    assert capsys.readouterr().out.split() == list("abb")


def test_retry_gives_up():
    with pytest.raises(InputError, match="Apply failed: not yet"):
        outputs(Impatient(flaky("", "", ""), times=1), None)
