import csv
import io
import itertools

import pytest

from crawlproj.common.files import MAX_LIST_SIZE
from crawlproj.errors import UsageError
from crawlproj.sites.url_lists import read_url_list

TYPED = ["https://a.test/café", "https://b.test/?ids=1,2;3", "c.test/links"]
URLS = ["https://a.test/caf%C3%A9", "https://b.test/?ids=1,2;3", "https://c.test/links"]
A_AND_B = ["https://a.test/", "https://b.test/"]


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8"):
        path = tmp_path / "list.csv"
        path.write_bytes(content.encode(encoding))
        found = read_url_list(path)
        return [address.url for address in found.addresses], found.complaints

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_plain_lists(read, encoding, newline):
    lines = ["Pages to watch", "", f" {TYPED[0]} ", "#https://off.test/", f'"{TYPED[1]}"', TYPED[2]]
    assert read(newline.join(lines), encoding) == (URLS, [])


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_tables_as_spreadsheets_save_them(read, delimiter):
    for top, heading, quoting, encoding in itertools.product(
        ["", f"sep={delimiter}\r\n", f"Links to watch{delimiter * 2}\r\n\r\n"],
        ["url", " URL ", "Page Link"],
        [csv.QUOTE_MINIMAL, csv.QUOTE_ALL],
        ["utf-8-sig", "utf-16", "cp1252"],
    ):
        table = io.StringIO()
        rows = [["Name", heading, "Note"], ["", "", ""], *(["Shop, big", url, 'a "b"\nc'] for url in TYPED)]
        csv.writer(table, delimiter=delimiter, quoting=quoting).writerows(rows)
        assert read(top + table.getvalue(), encoding) == (URLS, [])


@pytest.mark.parametrize(
    "content",
    [
        "First;https://a.test/\nSecond;https://b.test/",
        "https://a.test/;;\nhttps://b.test/;;",
        "Seite,Notiz\nhttps://a.test/,x\nhttps://b.test/,y",
        "referrer,url\nhttps://x.test/,a.test\nhttps://y.test/,b.test",
        "url,note\na.test,x\n#c.test,off\nb.test",
    ],
)
def test_the_url_column_is_found(read, content):
    assert read(content) == (A_AND_B, [])


@pytest.mark.parametrize("top", ["url\n", "https://a.test/\n"])
def test_a_url_may_hold_a_separator(read, top):
    urls = ["https://a.test/1,2", "https://a.test/3,4"]
    assert read(top + "\n".join(urls))[0][-2:] == urls


def test_a_table_longer_than_the_sample(read):
    urls = [f"https://a.test/{number}" for number in range(5000)]
    assert read("note,url\n" + "".join(f'"two\nlines",{url}\n' for url in urls)) == (urls, [])


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("words", "not an http or https URL: words"),
        ("ftp://ann:secret@c.test/", "not an http or https URL: ftp://ann:***@c.test/"),
        ("https://c.test/\tName", "more than a URL"),
        ("https://c.test/,Its name", "more than a URL"),
        ("https://c.test/ https://d.test/", "more than a URL"),
        pytest.param("https://c.test/" + "," * 200_000, "longer than 8,192 characters", id="long"),
    ],
)
def test_a_bad_line_is_named_and_skipped(read, line, complaint):
    urls, [found] = read(f"a.test\n{line}\nb.test")
    assert urls == A_AND_B
    assert found.startswith(f"line 2: {complaint}")


def test_a_bad_first_row_is_not_taken_for_a_title(read):
    assert read("htps://c.test\na.test")[1] == ["line 1: not an http or https URL: htps://c.test"]
    assert read("name,url\nC,\nA,a.test")[1] == ["line 2: the URL column is empty"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "holds no URL"),
        ("name,url\n", "holds no URL"),
        ("ftp://a.test/", "line 1: not an http or https URL"),
        ("PK\x03\x04\0\0", "not a text file"),
        ("https://a.test/,https://b.test/", "several columns hold URLs"),
        ("https://a.test/,x\nhttps://b.test/,y", "add a heading row"),
        ('url,note\na.test,"open\nb.test,x\n', "line 2: a quote is never closed"),
    ],
)
def test_an_unusable_list_names_the_cause(read, content, cause):
    with pytest.raises(UsageError, match=cause):
        read(content)


def test_missing_and_oversized_files(tmp_path):
    path = tmp_path / "list.txt"
    with pytest.raises(UsageError, match="cannot read the list"):
        read_url_list(path)
    with path.open("wb") as file:
        file.truncate(MAX_LIST_SIZE + 1)
    with pytest.raises(UsageError, match="larger than 64 MiB"):
        read_url_list(path)
