"""Search in the pages' text."""

from starlette.responses import Response

from crawlproj.corpus.search import search
from crawlproj.corpus.search_index import index_state
from crawlproj.dashboard.context import RequestContext
from crawlproj.dashboard.indexing import indexer_of
from crawlproj.dashboard.names import site_labels
from crawlproj.dashboard.paging import screen_of
from crawlproj.dashboard.queries import page_at
from crawlproj.sites.registry import id_of
from crawlproj.store.search_tables import count_indexed_pages

_HITS_A_SCREEN = 20
_MOST_HITS = 200


def listing(context: RequestContext) -> Response:
    """Searches the index as it is, and never waits for it. Only a server that may write has it updated."""
    db, words, site_id = context.db, context.text("q"), id_of(context.site())
    index, indexer = index_state(db), indexer_of(context.request.app.state.location)
    if context.may_write and context.site_ids and not (index.is_current or index.is_being_updated):
        indexer.start()
    hits = search(db, words, site_id, limit=_MOST_HITS) if index.exists else []
    screen = screen_of(context, len(hits), size=_HITS_A_SCREEN)
    return context.render(
        "search.html",
        hits=[(hit, page_at(db, hit.page)) for hit in screen.of(hits)],
        screen=screen,
        labels=site_labels(db),
        is_cut=len(hits) == _MOST_HITS,
        index=index,
        indexed=0 if index.is_current else count_indexed_pages(db),
        error=indexer.error,
    )


PAGES = {"/search": listing}
