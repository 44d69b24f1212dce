"""A statement means the same on each database, however it is laid out."""

import fcntl
from contextlib import closing

from crawlproj.store.database import batch
from crawlproj.store.opening import open_store


def test_line_breaks_and_comments_hide_no_word_from_a_dialect(history):
    history.run({"": "<p>One"})
    query = f"""SELECT 'a  --  b' FROM urls CROSS  -- it's a comment
        JOIN copies
        USING (url_id) WHERE url NOT
        IN {batch("others", "url")} AND error IS NOT
        DISTINCT  FROM NULL AND url IS DISTINCT
        FROM error LIMIT
        ALL"""
    assert history.db.column(query, others=["x"]) == ["a  --  b"]


def test_a_process_that_looks_at_a_lock_does_not_seem_to_hold_it(tmp_path):
    with closing(open_store(tmp_path / "crawl.db")) as db:
        (lock := tmp_path / "crawl.db-locks" / "worker-1").touch()
        with lock.open() as looker:
            fcntl.flock(looker, fcntl.LOCK_SH)
            assert not db.is_locked("worker-1")
        with db.exclusively("worker-1"):
            assert db.is_locked("worker-1")
        assert not db.is_locked("worker-2")
