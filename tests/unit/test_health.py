from crawlproj.fetching.outages import OutageDetector


def after_failures(urls, seconds=0):
    health = OutageDetector()
    for url in urls:
        health.failed(url, "it timed out", sent_at=0, now=seconds)
    return health


def test_a_few_broken_pages_or_one_bad_moment_raise_no_doubt():
    assert not after_failures("abcdefg" * 3).is_in_doubt
    assert not after_failures("abcdefghijkl").is_in_doubt
    assert not after_failures("ab" * 3, seconds=600).is_in_doubt


def test_many_failures_that_outlast_a_retry_or_a_few_slow_ones_do():
    assert after_failures("abcdefgha").is_in_doubt
    assert after_failures("abc", seconds=60).is_in_doubt


def test_any_answer_ends_the_doubt():
    health = after_failures("abcdefgha", seconds=60)
    health.answered()
    health.failed("a", "it answers 500", sent_at=100, now=101)
    assert not health.is_in_doubt
