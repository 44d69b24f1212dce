"""A real store, given visits directly. It spares a test of the log or a report the crawls."""

from crawlproj.changes.digests import queue_digests, unsent_digests
from crawlproj.changes.log import read_changes, since
from crawlproj.changes.reader import StoreReader
from crawlproj.crawl.deciding import decide
from crawlproj.crawl.judging import Judge
from crawlproj.crawl.page_writer import PageWriter
from crawlproj.crawl.run import Run
from crawlproj.notify.subscribers import site_subscribers
from crawlproj.sites.link_graph import PageLinks
from crawlproj.sites.managing import SiteStarts
from crawlproj.sites.options import Job
from crawlproj.sites.scope import LinkKind
from crawlproj.store.opening import open_store
from crawlproj.store.thread import commit
from crawlproj.store.visits import Copy, Visit

HOME = "http://site.test/"
TARGET = "json://127.0.0.1/never-sent"


class History:
    def __init__(self, path):
        self.db = open_store(path)
        self.reader = StoreReader(self.db)
        self.now = 1_000_000.0

    def run(self, answers, start=HOME, links=(), content_type="text/html", finished=True, **options):
        """`answers` maps paths to a body, a status or None. Returns the run's changes as `kind path`."""
        self.now += 100
        job, writer = Job.read({"url": start, **options}), PageWriter(self.db)
        with self.db.transaction():
            run = Run.begin(self.db, writer, [SiteStarts(start, False, [job.url])], job, self.now)
        known = [PageLinks(start, {LinkKind.LINK: [HOME + path for path in links]})] if links else []
        visits = [self._visit(HOME + path, answer, content_type) for path, answer in answers.items()]
        for records in (known, visits):
            commit(self.db, {writer: records})
        if finished:
            self._judge(writer, Judge(self.db, writer, run, accepts=job.accept))
            self.notes = decide(self.db, run, lambda: self.now + 2)
        run.end(self.now + 2, finished=finished)
        return self.listed(since(self.now), start)

    def visit(self, answer, **options):
        """The kinds of change that one visit to the start URL gives."""
        return [change.split()[0] for change in self.run({"": answer}, **options)]

    def digests(self):
        """Queues the first site's digests, as the end of a run does, and returns them."""
        unsent = unsent_digests(self.db, site_subscribers(self.db, [1], with_rows=True), self.now + 2)
        with self.db.transaction():
            queue_digests(self.db, unsent)
        return [each.digest for each in unsent if each.digest]

    def listed(self, selection, site=None):
        found = read_changes(self.db, selection, site)
        return [f"{change.kind} /{change.url.removeprefix(HOME)}" for change in found]

    def count(self, table):
        return self.db.value(f"SELECT count(*) FROM {table}")

    def _judge(self, writer, judge):
        """The pages that the judge asks for have not changed."""
        while judge.judge():
            while commit(self.db, {}, [judge.believe_some])[0]:
                pass
            commit(self.db, {writer: [self._visit(url, 304, None) for url in judge.asked]})

    def _visit(self, url, answer, content_type):
        if isinstance(answer, int | None):
            return Visit(url, self.now + 1, answer, not_modified=answer == 304)
        body = answer.encode() if isinstance(answer, str) else answer
        copy = body if isinstance(body, Copy) else Copy([], '"tag"', None, body)
        return Visit(url, self.now + 1, 200, content_type, len(copy.body or b""), copy=copy)


def pdf(text, note="", title=""):
    """A one-page PDF. The note changes its bytes and not its text."""
    drawing = f"BT /F 12 Tf 10 50 Td ({text}) Tj ET"
    font = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 100]/Contents 4 0 R/Resources<</Font<</F {font}>>>>>>",
        f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream",
        f"<</Title({title})>>",
    ]
    file, table = f"%PDF-1.4\n%{note}\n", "0000000000 65535 f \n"
    trailer = "trailer\n<</Size 6/Root 1 0 R/Info 5 0 R>>"
    for number, content in enumerate(objects, start=1):
        table += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{content}\nendobj\n"
    return f"{file}xref\n0 6\n{table}{trailer}\nstartxref\n{len(file)}\n%%EOF\n".encode()


def is_requested(db, site_id):
    return db.value("SELECT requested_after FROM sites WHERE site_id = :site", site=site_id) is not None
