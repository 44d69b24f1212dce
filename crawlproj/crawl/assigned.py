"""Begins a run on the sites that a service has assigned to it."""

from typing import NamedTuple

from crawlproj.crawl.page_writer import PageWriter
from crawlproj.crawl.run import Run
from crawlproj.errors import UsageError
from crawlproj.sites.managing import SiteStarts, current_starts
from crawlproj.sites.options import Job
from crawlproj.sites.status import crawled_site_ids
from crawlproj.store.database import Database, batch
from crawlproj.store.thread import StoreThread


class _Assigned(NamedTuple):
    site_id: int
    name: str
    is_list: bool


async def begin_assigned(store: StoreThread, writer: PageWriter, site_ids: list[int], job: Job) -> Run:
    """A watch list that cannot be read is that site's problem, and holds up no other."""
    starts, unreadable = {}, {}
    for site_id, name, is_list in await store.read(_still_wanted, store.db, site_ids, job, store.now()):
        try:
            starts[site_id] = current_starts(name, is_list)
        except UsageError as error:
            starts[site_id], unreadable[site_id] = SiteStarts(name, is_list, None), error

    def begin() -> Run:
        # Asked again under the lock, as two services may have had the same idea.
        sites = [starts[each.site_id] for each in _still_wanted(store.db, list(starts), job, store.now())]
        run = Run.begin(store.db, writer, sites, job, store.now(), is_unattended=True)
        for site_id, error in unreadable.items():
            run.frontier.give_up_on(site_id, f"is not crawled: {error}")
        return run

    return await store.transact(begin)


def _still_wanted(db: Database, site_ids: list[int], job: Job, now: float) -> list[_Assigned]:
    """Leaves out a site that has been removed or paused, is being crawled, or has had its request met."""
    wanted = "requested_after IS NOT NULL AND request_accepts = :accepts" if job.revisit_all else "NOT paused"
    return db.rows(
        _Assigned,
        f"""SELECT site_id, name, is_list FROM sites WHERE site_id IN {batch("ids", "id")} AND {wanted}
        ORDER BY site_id""",
        ids=list(set(site_ids) - crawled_site_ids(db, now)),
        accepts=job.accept,
    )
