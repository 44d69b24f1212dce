"""The shop's pages: lists of products, a page for each, its pages of reviews, and an API."""

import json
from collections.abc import Iterator

PRICES = {"Assam": 4.5, "Ceylon": 4.2, "Darjeeling": 7.9, "Oolong": 6.4, "Rooibos": 3.8, "Sencha": 5.6}
OPINIONS = ["Too bitter.", "A little thin.", "Does the job.", "Good value.", "The best I know."]
_ENTRIES_A_PAGE = 2


def shop_pages() -> dict[str, str]:
    """The HTML or JSON for each path."""
    links = [f'<h2><a class="product" href="/{tea.lower()}/">{tea}</a></h2>' for tea in PRICES]
    pages = dict(_paginated("/", "Teas", links))
    for tea, price in PRICES.items():
        offer = f'<p class="price">{price:.2f}</p><a class="reviews" href="reviews/">Reviews</a>'
        offer += "".join(f'<i class="tag">{tag}</i>' for tag in _tags(tea))
        pages[f"/{tea.lower()}/"] = _page(tea, offer + ('<p class="sale">On sale</p>' if price < 4 else ""))
        reviews = [_review(tea, stars, opinion) for stars, opinion in enumerate(OPINIONS, start=1)]
        pages.update(_paginated(f"/{tea.lower()}/reviews/", f"Reviews of {tea}", reviews))
    return pages | dict(_api())


def _tags(tea: str) -> list[str]:
    return ["loose", "no caffeine"] if tea == "Rooibos" else ["loose"]


def _api() -> Iterator[tuple[str, str]]:
    teas = [{"name": tea, "price": {"amount": price}, "tags": _tags(tea)} for tea, price in PRICES.items()]
    yield "/api/teas", json.dumps({"teas": teas[:3], "next": "/api/teas?page=2"})
    yield "/api/teas?page=2", json.dumps({"teas": teas[3:], "next": None})


def _review(tea: str, stars: int, opinion: str) -> str:
    return f'<p class="review"><b class="tea">{tea}</b> <i class="stars">{stars}</i> <q>{opinion}</q></p>'


def _paginated(path: str, title: str, entries: list[str]) -> Iterator[tuple[str, str]]:
    for number, first in enumerate(range(0, len(entries), _ENTRIES_A_PAGE), start=1):
        end = first + _ENTRIES_A_PAGE
        onward = f'<a class="next" href="?page={number + 1}">Next</a>' if entries[end:] else ""
        yield f"{path}?page={number}" if first else path, _page(title, "".join(entries[first:end]) + onward)


def _page(title: str, body: str) -> str:
    return f"<!doctype html><title>{title}</title><h1>{title}</h1>{body}"
