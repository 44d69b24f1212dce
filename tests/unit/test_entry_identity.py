import random

import pytest

from crawlproj.feeds.matching import Traits, backlog, link_key_of, match_entries, oldest_first


def entries(text):
    """Each is `id,link,title,date,content`, as far as it goes."""
    cells = ([cell or None for cell in f"{word},,,,".split(",")[:5]] for word in text.split())
    return [Traits(*row[:3], row[3] and float(row[3]), row[4]) for row in cells]


@pytest.mark.parametrize(
    ("known", "listed", "new"),
    [
        pytest.param("1,a,A", "1,c,C 1,b,B 1,a,A", [0, 1], id="one id for all"),
        pytest.param("1,b,B 1,a,A", "1,c,C", [0], id="one id for all, and a turnover"),
        pytest.param("1,b,B 2,a,A", "1,c,C 2,b,B", [0], id="ids are positions"),
        pytest.param("1,a,A 2,b,B", "7,a,A2 8,b,B", [], id="changing ids and an edit"),
        pytest.param("1,a,A,1 2,b,B,1", "7,a,A,5 8,b,B,5", [], id="ids and dates are made up each time"),
        pytest.param("1,a,A,1,x", "1,a,A2,2,y", [], id="an edit"),
        pytest.param("1,a,A", "1,b,B", [], id="an edit of title and link"),
        pytest.param("1,a,A,1", "1,b,B,2", [0], id="the id is used again"),
        pytest.param(",a,A,,x", ",a,A2,,y", [], id="no id, an edited title"),
        pytest.param(",a,A,1,x", ",a,A,2,y", [], id="no id, an edit with a new date"),
        pytest.param(",h,A ,h,B", ",h,C ,h,B", [0], id="one link for all"),
        pytest.param(",h,A", ",h,B ,h,A", [0], id="one link for all, so far for one"),
        pytest.param(",h,Daily,2 ,h,Daily,1", ",h,Daily,3 ,h,Daily,2", [0], id="one title for all"),
        pytest.param("1,h,Down,1,x", "2,h,Down,2,y", [0], id="a repeat with its own id"),
        pytest.param("1,h,Up 2,b,B", "3,h,Down 2,b,B", [0], id="one link, a new id"),
        pytest.param("1,a,Weekly", "2,b,Weekly", [0], id="one title, a new link"),
        pytest.param("1,h/a,A 2,h/b,B", "7,k/z,Z 8,k/a,A 9,k/b,B", [0], id="a new host"),
        pytest.param(",h/a?1,A,,x ,h/b?1,B,,x", ",h/a?2,A,,y ,h/b?2,B,,y", [], id="links with a nonce"),
        pytest.param("1,h/?1,Am,1 2,h/?2,Pm,2", "3,h/?3,Am,3 4,h/?4,Pm,4", [0, 1], id="titles that recur"),
        pytest.param(",h,A,1,x ,h,A,1,y", ",h,A,2,x ,h,A,2,y", [], id="only the text holds"),
        pytest.param("0,h,Alarm 1,h,Alarm", "2,h,Alarm 1,h,Alarm", [0], id="only the id differs"),
        pytest.param("1,a,A 2,b,B", "9,a,A 2,b,B", [], id="one id changes"),
        pytest.param(",,,,x ,,,,y", ",,,,z ,,,,x", [0], id="text alone"),
    ],
)
def test_what_is_new(known, listed, new):
    found = match_entries(entries(known), entries(listed))
    assert [index for index in range(len(listed.split())) if index not in found] == new


@pytest.mark.parametrize("seed", range(40))
def test_each_entry_is_new_once_whatever_its_ids(seed):
    chance = random.Random(seed)
    id_of = chance.choice([lambda n, _: str(n), lambda *_: None, lambda *_: "same", lambda _, at: str(at)])
    id_of = id_of if seed % 4 else lambda *_: str(chance.random())
    titles, known, told = {}, [], []
    for newest in range(3, 25):
        numbers = [n for n in range(newest, newest - 5, -1) if n >= newest - 1 or chance.random() < 0.8]
        titles[chance.choice(numbers[1:])] = f"edit {newest}"
        listed = [
            Traits(id_of(n, at), f"/{n}", titles.get(n, f"t{n}"), n + 9.0, None)
            for at, n in enumerate(numbers)
        ]
        found = match_entries(known, listed)
        for index, entry in enumerate(listed):
            if index in found:
                known[found[index]] = entry
            else:
                known.append(entry)
                told.append(entry.link_key)
    assert len(told) == len(set(told))
    assert {f"/{n}" for n in range(3, 25)} <= set(told)


def test_order_and_archives():
    assert oldest_first(entries("c b a"), [0, 1]) == [1, 0]
    assert oldest_first(entries("a b c"), [1, 2]) == [1, 2]
    assert oldest_first(entries("a,,,5 b,,,9 c,,,7"), [0, 1, 2]) == [0, 2, 1]
    listed = entries(" ".join(f"{n},,,{n}" for n in range(30, 0, -1)))
    assert backlog(listed, [0, *range(5, 30)], 26) == set(range(5, 30))
    assert backlog(listed, [0, 29], 26) == set()
    assert backlog(entries("a " * 20), [0, *range(5, 20)], None) == set(range(5, 20))
    assert (
        link_key_of("https://www.a.test/x/?utm_source=y#v2")
        == link_key_of("http://a.test/x#v2")
        != link_key_of("http://a.test/x")
    )
