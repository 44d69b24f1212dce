from hypothesis import given, settings
from hypothesis import strategies as st

from crawlproj.common.file_names import markdown_paths

AWKWARD = st.sampled_from(
    ["/", "..", "%2e%2e", "%2F", "%5C", "%00", "CON", "a.md", "?", "É", "．．", "x" * 300, "😀", "."]
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(AWKWARD | st.text(max_size=4), max_size=30).map("".join))
def test_no_url_gives_a_name_that_a_disk_would_refuse_or_misread(path):
    for candidate in markdown_paths(f"http://site.test:81/{path}"):
        assert not candidate.is_absolute()
        assert len(str(candidate).encode()) < 1200
        assert [part.endswith(".md") for part in candidate.parts] == [False] * len(candidate.parents[1:]) + [
            True
        ]
        for part in candidate.parts:
            assert part == part.casefold()
            assert len(part.encode()) <= 255
            assert part[0] not in ".-"
            assert not set(part) & set('\\:*?"<>|\0')
            assert part.partition(".")[0] != "con"


def test_plain_urls_get_plain_names():
    urls = ["https://site.test/", "https://site.test/Docs/a.html", "https://site.test/caf%C3%A9/"]
    names = ["site.test/index.md", "site.test/docs/a.md", "site.test/café/index.md"]
    assert [str(markdown_paths(url)[0]) for url in urls] == names
