from crawlproj.fetching.pacing import OutageDetector


def after_failures(urls, seconds=0):
    outage = OutageDetector()
    for url in urls:
        outage.failed(url, "it timed out", sent_at=0, now=seconds)
    return outage


def test_a_few_broken_pages_or_one_bad_moment_raise_no_doubt():
    assert not after_failures("abcdefg" * 3).is_suspected
    assert not after_failures("abcdefghijkl").is_suspected
    assert not after_failures("ab" * 3, seconds=600).is_suspected


def test_many_failures_that_outlast_a_retry_or_a_few_slow_ones_do():
    assert after_failures("abcdefgha").is_suspected
    assert after_failures("abc", seconds=60).is_suspected


def test_any_answer_ends_the_doubt():
    outage = after_failures("abcdefgha", seconds=60)
    outage.answered()
    outage.failed("a", "it answers 500", sent_at=100, now=101)
    assert not outage.is_suspected
