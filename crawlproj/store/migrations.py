"""The store's tables, as a list of migrations whose length is the format version.

A released migration is never edited. A plain statement is written for SQLite, and rewritten for PostgreSQL by
its dialect. Where that will not do, a `PerDatabase` step gives each its own, and a `Routine` is what SQL
cannot do.
"""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple


class PerDatabase(NamedTuple):
    """A step of a migration that each database spells its own way. None: that one needs nothing."""

    sqlite: str | None
    postgresql: str | None


class Routine(Enum):
    """A step of a migration that is written in Python. `schema.py` names its function."""

    RESPELL_URLS = auto()
    JOIN_PATTERN_LINES = auto()


Step = str | PerDatabase

# Released in 0.1. Times outside `urls` are Unix seconds.
_FIRST = [
    """CREATE TABLE urls (
        url_id INTEGER PRIMARY KEY AUTOINCREMENT,
        url TEXT NOT NULL UNIQUE,
        ctime TIMESTAMP DEFAULT CURRENT_TIMESTAMP,
        mtime TIMESTAMP,
        status_code INTEGER,
        content_type TEXT,
        size INTEGER,
        error TEXT,                           -- why the last visit got no answer
        failures INTEGER NOT NULL DEFAULT 0,  -- visits in a row that found it broken
        definite_status INTEGER,              -- the last one before status_code that was no passing failure
        trouble TEXT,                         -- gone, moved or broken, as the change log last said
        blocked TEXT,                         -- why it was not asked for, the last time it was due
        private BOOLEAN NOT NULL DEFAULT false, -- it answered from a private address
        embedded BOOLEAN NOT NULL DEFAULT false, -- it was discovered as an image, script or style
        by_spider BOOLEAN NOT NULL DEFAULT false, -- visited by a user's spider, which no site counts
        planned BOOLEAN NOT NULL DEFAULT false, -- the sites have been offered it
        planned_mtime TIMESTAMP               -- the mtime that its due times stem from
    )""",
    "CREATE INDEX urls_unplanned ON urls (url_id) WHERE NOT planned OR mtime IS DISTINCT FROM planned_mtime",
    "CREATE INDEX urls_in_trouble ON urls (url_id) WHERE failures > 0 OR blocked IS NOT NULL",
    """CREATE TABLE links (
        source_id INTEGER NOT NULL,
        target_id INTEGER NOT NULL,
        kind INTEGER NOT NULL,                -- 1 link, 2 asset, 3 redirect
        PRIMARY KEY (source_id, target_id, kind)
    ) WITHOUT ROWID""",
    "CREATE INDEX links_by_target ON links (target_id)",
    """CREATE TABLE copies (                  -- a URL's last 2xx answer
        url_id INTEGER PRIMARY KEY,
        status_code INTEGER NOT NULL,
        content_type TEXT,
        size INTEGER,
        headers TEXT NOT NULL,                -- JSON pairs
        etag TEXT,
        last_modified TEXT,
        digest TEXT,                          -- of the body; of its headers if too large; NULL if not wanted
        checked_only BOOLEAN NOT NULL,
        with_cookies BOOLEAN NOT NULL,
        downloaded_at REAL NOT NULL
    )""",
    "CREATE INDEX copies_by_digest ON copies (digest)",
    "CREATE TABLE bodies (digest TEXT NOT NULL UNIQUE, zstd BLOB NOT NULL)",
    """CREATE TABLE versions (
        url_id INTEGER NOT NULL,
        number INTEGER NOT NULL,
        digest TEXT NOT NULL,
        content_type TEXT,
        size INTEGER,
        time REAL NOT NULL,
        PRIMARY KEY (url_id, number)
    ) WITHOUT ROWID""",
    "CREATE INDEX versions_by_digest ON versions (digest)",
    # Names, not ids: a change that a cursor has yet to read outlives its URL and its site.
    """CREATE TABLE changes (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        time REAL NOT NULL,
        run_id INTEGER,
        site TEXT NOT NULL,                   -- or spider:NAME
        url TEXT NOT NULL,
        kind TEXT NOT NULL,
        status_code INTEGER,
        detail TEXT,                          -- where it moved to, or why there was no answer
        version INTEGER,                      -- new, changed: its own; unmatched: the last that matched
        base INTEGER,                         -- changed: the version that it differs from
        taskid TEXT,                          -- for a spider's result, as are the next two
        result TEXT,
        fields TEXT                           -- changed: JSON, the old and new values that differ
    )""",
    "CREATE INDEX edits_by_url ON changes (url) WHERE kind = 'changed'",
    """CREATE TABLE cursors (
        name TEXT NOT NULL,
        site TEXT NOT NULL,                   -- '': all sites
        seq INTEGER NOT NULL,                 -- it has been given the changes up to here
        PRIMARY KEY (name, site)
    ) WITHOUT ROWID""",
    """CREATE TABLE sites (
        site_id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL UNIQUE,            -- the start URL, or the watch list's path
        is_list BOOLEAN NOT NULL,
        options TEXT NOT NULL DEFAULT '{}',
        revision INTEGER NOT NULL DEFAULT 0,  -- tells other processes to read the site again
        planned BOOLEAN NOT NULL DEFAULT false, -- site_urls agrees with the options and the starts
        adopted_to INTEGER NOT NULL DEFAULT 0,-- the last url_id searched for unlinked pages
        learned TEXT,                         -- JSON: its schedule, and its trust in the sitemap
        forced_at REAL                        -- max_age=0: pages last seen before this are due
    )""",
    """CREATE TABLE starts (                  -- start URLs, and the URLs that they redirect to
        site_id INTEGER NOT NULL,
        start_id INTEGER NOT NULL,
        url_id INTEGER NOT NULL,
        login TEXT,                           -- an Authorization header
        css_select TEXT,                      -- a watch list's own for this row
        css_ignore TEXT,
        PRIMARY KEY (site_id, start_id, url_id)
    ) WITHOUT ROWID""",
    "CREATE INDEX starts_by_url ON starts (url_id)",
    "CREATE INDEX starts_with_logins ON starts (site_id) WHERE login IS NOT NULL",
    """CREATE TABLE site_urls (
        url_id INTEGER NOT NULL,
        site_id INTEGER NOT NULL,
        role TEXT NOT NULL,
        depth INTEGER NOT NULL,
        hops INTEGER NOT NULL,
        trusted BOOLEAN NOT NULL,
        origin_id INTEGER,                    -- NULL, like due_at, for a URL that is left out
        due_at REAL,
        PRIMARY KEY (url_id, site_id)
    ) WITHOUT ROWID""",
    "CREATE INDEX frontier ON site_urls (site_id, origin_id, due_at, depth) WHERE due_at IS NOT NULL",
    """CREATE TABLE sitemaps (
        sitemap_id INTEGER PRIMARY KEY AUTOINCREMENT,
        site_id INTEGER NOT NULL,
        url TEXT NOT NULL,
        etag TEXT,
        last_modified TEXT,
        downloaded_at REAL NOT NULL DEFAULT 0,
        digest TEXT,                          -- NULL: read it again, as the site's scope has changed
        children TEXT NOT NULL DEFAULT '[]'   -- JSON: the sitemaps that an index names
    )""",
    "CREATE INDEX sitemaps_by_url ON sitemaps (url)",
    "CREATE INDEX sitemaps_by_site ON sitemaps (site_id)",
    """CREATE TABLE hints (                   -- unlike site_urls, these outlive a change of options
        url_id INTEGER NOT NULL,
        site_id INTEGER NOT NULL,
        changes REAL NOT NULL DEFAULT 0,      -- its rhythm
        days REAL NOT NULL DEFAULT 0,
        sitemap_id INTEGER,                   -- minus site_id: its file has just dropped it
        lastmod REAL,
        moves INTEGER NOT NULL DEFAULT 0,     -- of lastmod, since the last visit that was judged
        moved_at REAL,
        found_changed BOOLEAN,                -- by a visit that has yet to be held against the sitemap
        PRIMARY KEY (url_id, site_id)
    ) WITHOUT ROWID""",
    "CREATE INDEX hints_by_sitemap ON hints (sitemap_id) WHERE sitemap_id IS NOT NULL",
    "CREATE INDEX hints_to_judge ON hints (site_id) WHERE found_changed IS NOT NULL",
    """CREATE TABLE origins (
        origin_id INTEGER PRIMARY KEY AUTOINCREMENT,
        origin TEXT NOT NULL UNIQUE,
        robots TEXT                           -- the last good robots.txt; '' where there is none
    )""",
    "CREATE TABLE pauses (host TEXT PRIMARY KEY, ends_at REAL NOT NULL) WITHOUT ROWID",
    """CREATE TABLE runs (
        run_id INTEGER PRIMARY KEY AUTOINCREMENT,
        site TEXT,                            -- spider:NAME; NULL where run_sites names them
        started_at REAL NOT NULL,
        seq_before INTEGER NOT NULL,          -- its changes come after this one
        seq_after INTEGER,                    -- and end with this one
        seen_at REAL NOT NULL,                -- its last sign of life
        pages_left INTEGER,                   -- of max_pages, for all of its workers
        finished_at REAL                      -- NULL: still going, killed or interrupted
    )""",
    """CREATE TABLE run_sites (
        run_id INTEGER NOT NULL,
        site_id INTEGER NOT NULL,
        forced BOOLEAN NOT NULL,
        checked INTEGER,                      -- once it has ended, as are the next two
        changes INTEGER,
        problem TEXT,                         -- why it was incomplete
        PRIMARY KEY (site_id, run_id)
    ) WITHOUT ROWID""",
    """CREATE TABLE workers (
        worker_id INTEGER PRIMARY KEY AUTOINCREMENT,
        run_id INTEGER,                       -- NULL: it polls feeds or sends messages
        seen_at REAL NOT NULL
    )""",
    "CREATE TABLE claims (url_id INTEGER PRIMARY KEY, worker_id INTEGER NOT NULL, host TEXT NOT NULL)",
    """CREATE TABLE replies (                 -- what a user's own spider was last answered
        url_id INTEGER NOT NULL,
        spider TEXT NOT NULL,
        variant TEXT NOT NULL,                -- a hash of the credentials, and of what Vary names
        status_code INTEGER NOT NULL,
        headers TEXT NOT NULL,
        digest TEXT NOT NULL,                 -- of the body as it was sent
        sets_cookie BOOLEAN NOT NULL,
        has_credentials BOOLEAN NOT NULL,
        itag TEXT,
        use TEXT NOT NULL,                    -- what the callback made of it
        downloaded_at REAL NOT NULL,
        seen_at REAL NOT NULL,
        noted_mtime REAL,                     -- the URL's mtime then, to notice an edit
        PRIMARY KEY (url_id, spider, variant)
    )""",
    "CREATE INDEX replies_by_digest ON replies (digest)",
    """CREATE TABLE results (
        result_id INTEGER PRIMARY KEY AUTOINCREMENT,
        project TEXT NOT NULL,
        taskid TEXT NOT NULL,
        url TEXT NOT NULL,
        result TEXT NOT NULL,                 -- JSON
        updatetime REAL NOT NULL,             -- when its content last changed
        digest TEXT NOT NULL,
        page TEXT NOT NULL,                   -- the fingerprint of the request that last gave it
        item_key TEXT NOT NULL,               -- its identity before the pipelines
        seen_at REAL NOT NULL,
        logged_digest TEXT,                   -- as the change log knows it
        logged TEXT,                          -- that result, while this one differs
        UNIQUE (project, taskid)
    )""",
    "CREATE INDEX results_in_order ON results (project, result_id)",
    "CREATE INDEX results_by_item ON results (project, item_key)",
    "CREATE INDEX results_unlogged ON results (project) WHERE digest IS DISTINCT FROM logged_digest",
    """CREATE TABLE deliveries (              -- items that went through all of a spider's pipelines
        project TEXT NOT NULL,
        digest TEXT NOT NULL,
        item_key TEXT NOT NULL,
        run_id INTEGER NOT NULL,
        seen_at REAL NOT NULL,
        PRIMARY KEY (project, digest)
    ) WITHOUT ROWID""",
    "CREATE INDEX deliveries_by_item ON deliveries (project, item_key, seen_at)",
    """CREATE TABLE feeds (
        feed_id INTEGER PRIMARY KEY AUTOINCREMENT,
        url TEXT NOT NULL UNIQUE,
        typed_url TEXT NOT NULL UNIQUE,       -- the same, or the page that advertised it
        name TEXT NOT NULL UNIQUE,
        title TEXT,                           -- the user's, as is the next
        description TEXT,
        own_title TEXT,
        own_description TEXT,
        every REAL NOT NULL,
        login TEXT,
        trusted BOOLEAN NOT NULL,             -- it may be on a private network
        etag TEXT,
        last_modified TEXT,
        digest TEXT,                          -- of the last body that was read well
        downloaded_at REAL NOT NULL DEFAULT 0,
        polled_at REAL,
        due_at REAL NOT NULL DEFAULT 0,
        failures INTEGER NOT NULL DEFAULT 0,
        error TEXT,
        claimed_by INTEGER
    )""",
    """CREATE TABLE entries (
        entry_id INTEGER PRIMARY KEY AUTOINCREMENT,
        feed_id INTEGER NOT NULL,
        guid TEXT,
        link TEXT,
        place TEXT,                           -- the link, as it is compared
        title TEXT,
        published REAL,
        summary TEXT NOT NULL,
        content TEXT,                         -- a digest
        is_news BOOLEAN NOT NULL,             -- not of the first poll, nor of an archive
        new_at REAL                           -- when it was found; or else published
    )""",
    "CREATE INDEX entries_by_feed ON entries (feed_id, new_at)",
    """CREATE TABLE subscribers (
        subscriber_id INTEGER PRIMARY KEY AUTOINCREMENT,
        feed_id INTEGER,
        site_id INTEGER,
        target TEXT NOT NULL,                 -- an Apprise URL, or jid:USER
        told_to INTEGER,                      -- the last entry before it came; the last change in a digest
        claimed_by INTEGER
    )""",
    "CREATE INDEX subscribers_by_feed ON subscribers (feed_id)",
    """CREATE TABLE outbox (
        message_id INTEGER PRIMARY KEY AUTOINCREMENT,
        subscriber_id INTEGER NOT NULL,
        entry_id INTEGER,                     -- or else a digest, in the next two
        title TEXT,
        text TEXT,
        attempts INTEGER NOT NULL DEFAULT 0,
        error TEXT,
        UNIQUE (subscriber_id, entry_id)
    )""",
    """CREATE TRIGGER subscribers_deleted AFTER DELETE ON subscribers BEGIN
        DELETE FROM outbox WHERE subscriber_id = OLD.subscriber_id;
    END""",
    # A trigger, because foreign keys are off in the programs that people delete rows with.
    # Pages that lose a link this way are read in full at their next visit.
    """CREATE TRIGGER urls_deleted AFTER DELETE ON urls BEGIN
        UPDATE copies SET etag = NULL, last_modified = NULL
        WHERE url_id IN (SELECT source_id FROM links WHERE target_id = OLD.url_id);
        DELETE FROM links WHERE source_id = OLD.url_id;
        DELETE FROM links WHERE target_id = OLD.url_id;
        DELETE FROM copies WHERE url_id = OLD.url_id;
        DELETE FROM replies WHERE url_id = OLD.url_id;
        DELETE FROM versions WHERE url_id = OLD.url_id;
        UPDATE changes SET version = NULL, base = NULL WHERE url = OLD.url AND kind = 'changed';
        DELETE FROM starts WHERE url_id = OLD.url_id AND url_id != start_id;
        DELETE FROM site_urls WHERE url_id = OLD.url_id;
        DELETE FROM hints WHERE url_id = OLD.url_id;
        DELETE FROM claims WHERE url_id = OLD.url_id;
    END""",
    # INSERT OR REPLACE gives a known URL a new id, and fires no delete trigger.
    "CREATE TABLE former_ids (url TEXT NOT NULL, url_id INTEGER NOT NULL)",
    """CREATE TRIGGER urls_inserted BEFORE INSERT ON urls WHEN (NOT NEW.planned) BEGIN
        INSERT INTO former_ids (url, url_id) SELECT url, url_id FROM urls WHERE url = NEW.url;
    END""",
]


def _logged(table: str, urls: str, **events: str) -> list[str]:
    """Triggers that add URLs to `corpus_log`. `events` has a condition for each kind of statement.

    `urls` is a query, and in it and in the conditions `ROW` is the new row, or the deleted one. Nothing is
    logged while there is no replica.
    """
    return [
        f"""CREATE TRIGGER {table}_{event}_logged AFTER {event} ON {table} WHEN ({condition}) BEGIN
            INSERT INTO corpus_log (url)
            SELECT url FROM ({urls}) AS changed WHERE EXISTS (SELECT 1 FROM replicas);
        END""".replace("ROW.", "OLD." if event == "delete" else "NEW.")
        for event, condition in events.items()
    ]


def _differ(*columns: str) -> str:
    return " OR ".join(f"OLD.{name} IS DISTINCT FROM NEW.{name}" for name in columns)


_ITS_URL = "SELECT url FROM urls WHERE url_id = ROW.url_id"
_ITS_SITES_URLS = """SELECT url FROM site_urls JOIN urls USING (url_id)
    WHERE site_id = ROW.site_id AND due_at IS NOT NULL"""
_IS_CRAWLED = "ROW.role = 'crawl'"
_ANSWER = ("url_id", "status_code", "definite_status", "content_type", "blocked", "by_spider")

# Not yet released.
_SECOND: list[Step | Routine] = [
    "ALTER TABLE sites ADD COLUMN paused BOOLEAN NOT NULL DEFAULT false",
    "ALTER TABLE sites ADD COLUMN retimed_to INTEGER",  # due times after this url_id have yet to be moved
    "ALTER TABLE sites ADD COLUMN has_new_schedule BOOLEAN NOT NULL DEFAULT false",
    "ALTER TABLE pauses ADD COLUMN began_at REAL NOT NULL DEFAULT 0",
    "ALTER TABLE site_urls ADD COLUMN forced_wait REAL NOT NULL DEFAULT 0",  # what max_age=0 has cut
    # The table is made anew, as DROP COLUMN can damage a file before SQLite 3.35.5.
    "CREATE TEMP TABLE old_starts AS SELECT * FROM starts",
    "DROP TABLE starts",
    """CREATE TABLE starts (                  -- start URLs, and the URLs that they redirect to
        site_id INTEGER NOT NULL,
        start_id INTEGER NOT NULL,
        url_id INTEGER NOT NULL,
        login TEXT,                           -- an Authorization header
        options TEXT,                         -- JSON: the options of each of its rows in a watch list
        PRIMARY KEY (site_id, start_id, url_id)
    ) WITHOUT ROWID""",
    PerDatabase(
        *(
            f"""INSERT INTO starts SELECT site_id, start_id, url_id, login,
            CASE WHEN coalesce(css_select, css_ignore) IS NOT NULL THEN {as_json} END FROM old_starts"""
            for as_json in (
                "json_array(json_object('select', css_select, 'ignore', css_ignore))",
                "json_build_array(json_build_object('select', css_select, 'ignore', css_ignore))::text",
            )
        )
    ),
    "DROP TABLE old_starts",
    "CREATE INDEX starts_by_url ON starts (url_id)",
    "CREATE INDEX starts_with_logins ON starts (site_id) WHERE login IS NOT NULL",
    Routine.RESPELL_URLS,
    # The first format's sites and feeds were asked for English, and another language would be news.
    "ALTER TABLE sites ADD COLUMN asks_for_english BOOLEAN NOT NULL DEFAULT false",
    "ALTER TABLE feeds ADD COLUMN asks_for_english BOOLEAN NOT NULL DEFAULT false",
    "UPDATE sites SET asks_for_english = true",
    "UPDATE feeds SET asks_for_english = true",
    # Their rows' redirects to other hosts are followed now.
    "UPDATE sites SET planned = false WHERE is_list",
    # The links of these pages were never read, and a 304 would leave it so.
    """UPDATE copies SET etag = NULL, last_modified = NULL
    WHERE content_type LIKE '%,%' OR content_type LIKE '*/*%' OR content_type LIKE '%/unknown%'""",
    "ALTER TABLE changes ADD COLUMN excerpt TEXT",  # changed, template: the edited words
    "ALTER TABLE changes ADD COLUMN diff TEXT",  # template: JSON, as no versions are kept for it
    """CREATE TABLE pending (                 -- what visits found, until it is decided and logged
        pending_id INTEGER PRIMARY KEY AUTOINCREMENT,
        url_id INTEGER NOT NULL,
        site_id INTEGER NOT NULL,
        time REAL NOT NULL,
        status_code INTEGER,
        detail TEXT,
        kind TEXT,                            -- NULL: the bodies have to be compared
        old_digest TEXT,
        new_digest TEXT,
        bodies TEXT,                          -- JSON: the old and the new snapshot
        waited REAL,                          -- seconds since the visit before
        comparison TEXT                       -- JSON, once they have been compared
    )""",
    "CREATE INDEX pending_by_url ON pending (url_id)",
    "CREATE INDEX pending_by_old ON pending (old_digest)",
    "CREATE INDEX pending_by_new ON pending (new_digest)",
    """CREATE TRIGGER urls_deleted_while_pending AFTER DELETE ON urls BEGIN
        DELETE FROM pending WHERE url_id = OLD.url_id;
    END""",
    """CREATE TABLE documents (               -- a cache of what bodies hold
        digest TEXT NOT NULL,
        reading TEXT NOT NULL,                -- a hash of the URL, the type and the filter
        extractor INTEGER NOT NULL,
        zstd BLOB NOT NULL,
        PRIMARY KEY (digest, reading)
    )""",
    """CREATE TABLE frames (                  -- a cache, for bodies with the same content as the one before
        digest TEXT NOT NULL,
        reading TEXT NOT NULL,                -- a hash of the URL, the type, the filter and the template
        old_digest TEXT NOT NULL,
        exported_as TEXT NOT NULL,            -- the first in a row of bodies that exports cannot tell apart
        old_zstd BLOB NOT NULL,               -- documents of just the parts that differ
        new_zstd BLOB NOT NULL,
        PRIMARY KEY (digest, reading)
    )""",
    """CREATE TRIGGER bodies_deleted AFTER DELETE ON bodies BEGIN
        DELETE FROM documents WHERE digest = OLD.digest;
        DELETE FROM frames WHERE digest = OLD.digest;
    END""",
    """CREATE TABLE templates (
        site_id INTEGER NOT NULL,
        origin TEXT NOT NULL,
        template TEXT,                        -- JSON
        sampled_from INTEGER,                 -- the number of pages when it was last learned
        history TEXT,                         -- JSON: the site's own edits, and the places that keep changing
        PRIMARY KEY (site_id, origin)
    ) WITHOUT ROWID""",
    """CREATE TABLE doubts (                  -- answers that would cost a page, until they are believed
        url_id INTEGER PRIMARY KEY,
        answer TEXT NOT NULL,                 -- JSON: the visit and its links
        digest TEXT,                          -- of its body
        loss TEXT NOT NULL,                   -- gone, moved, forbidden or replaced
        text_hash TEXT NOT NULL,              -- replaced: of what it says now
        old_text_hash TEXT NOT NULL,
        first_at REAL NOT NULL,               -- when it first answered so
        last_at REAL NOT NULL,
        run_id INTEGER,                       -- the last that saw it
        runs INTEGER NOT NULL,                -- how many did
        held BOOLEAN NOT NULL                 -- the user has been told that it is held back
    )""",
    "CREATE INDEX doubts_by_digest ON doubts (digest)",
    """CREATE TRIGGER urls_deleted_in_doubt AFTER DELETE ON urls BEGIN
        DELETE FROM doubts WHERE url_id = OLD.url_id;
    END""",
    # A hash of the options that shape a site's answers. Only sites with the same view share pages.
    "ALTER TABLE sites ADD COLUMN view_hash TEXT NOT NULL DEFAULT ''",
    "CREATE INDEX sites_by_view ON sites (view_hash)",
    # The first format let a site start among the pages of another, and use that one's password.
    "ALTER TABLE sites ADD COLUMN borrows_logins BOOLEAN NOT NULL DEFAULT false",
    """UPDATE sites SET borrows_logins = true WHERE site_id IN (
        SELECT own.site_id FROM starts AS own
        JOIN site_urls AS shared ON shared.url_id = own.url_id AND shared.site_id != own.site_id
        JOIN starts AS lender ON lender.site_id = shared.site_id AND lender.login IS NOT NULL
        JOIN site_urls AS home ON home.url_id = lender.url_id AND home.site_id = lender.site_id
        WHERE own.url_id = own.start_id AND own.login IS NULL AND shared.role = 'crawl'
            AND home.origin_id = shared.origin_id)""",
    "UPDATE sites SET planned = false WHERE EXISTS (SELECT 1 FROM starts WHERE login IS NOT NULL)",
    "ALTER TABLE sites ADD COLUMN may_widen BOOLEAN NOT NULL DEFAULT false",  # its scope is still undecided
    "ALTER TABLE sites ADD COLUMN has_widened BOOLEAN NOT NULL DEFAULT false",  # and no summary has said so
    "ALTER TABLE sites ADD COLUMN stale_until REAL",  # visits up to then were made with other credentials
    "ALTER TABLE sites ADD COLUMN refusals_stale_until REAL",  # or with another password
    """CREATE TABLE ignored_parts (           -- what a click in a diff has set aside
        part_id INTEGER PRIMARY KEY AUTOINCREMENT,
        site_id INTEGER NOT NULL,
        url TEXT NOT NULL,                    -- the page on which it was chosen
        is_site_wide BOOLEAN NOT NULL,
        selector TEXT,                        -- either this or the pattern
        pattern TEXT,
        sample TEXT NOT NULL                  -- what the part said then
    )""",
    "CREATE INDEX ignored_parts_by_site ON ignored_parts (site_id)",
    "ALTER TABLE feeds ADD COLUMN options TEXT",  # JSON: its credentials, as they were typed
    Routine.JOIN_PATTERN_LINES,
    """CREATE TABLE anchors (                 -- what fragments are checked with
        url_id INTEGER PRIMARY KEY,
        digest TEXT,                          -- of the copy that the next two were read in
        names TEXT,                           -- packed: its anchors; NULL: not read
        details TEXT,                         -- packed: its links' fragments, and its malformed links
        location_fragment TEXT,               -- of its redirect; '': it names none
        is_wanted BOOLEAN NOT NULL DEFAULT false -- a link with a fragment has led here
    )""",
    """CREATE TRIGGER copies_deleted_with_anchors AFTER DELETE ON copies BEGIN
        UPDATE anchors SET names = NULL, details = NULL WHERE url_id = OLD.url_id;
    END""",
    """CREATE TRIGGER urls_deleted_with_anchors AFTER DELETE ON urls BEGIN
        DELETE FROM anchors WHERE url_id = OLD.url_id;
    END""",
    # What style sheets refer to was never read.
    """UPDATE copies SET etag = NULL, last_modified = NULL
    WHERE lower(substr(content_type, 1, 8)) = 'text/css'""",
    """CREATE TABLE variants (                -- URLs that differ only in their query or numbers
        site_id INTEGER NOT NULL,
        pattern TEXT NOT NULL,                -- a hash
        record TEXT NOT NULL,                 -- JSON: which of them have brought anything new
        PRIMARY KEY (site_id, pattern)
    ) WITHOUT ROWID""",
    """CREATE TABLE spiders (                 -- users' own
        name TEXT PRIMARY KEY,                -- what its results and replies are stored under
        bot_name TEXT NOT NULL,
        scrapyd_project TEXT,
        own_access BOOLEAN NOT NULL DEFAULT false, -- its requests have had their own proxy or credentials
        hubs TEXT NOT NULL DEFAULT '[]'       -- JSON: the callbacks that have yielded requests
    ) WITHOUT ROWID""",
    """CREATE TABLE omissions (               -- live pages that are no documents of a site
        url_id INTEGER NOT NULL,
        site_id INTEGER NOT NULL,
        reason TEXT NOT NULL,                 -- noindex, canonical or duplicate
        after_pending INTEGER NOT NULL,       -- findings up to this one were made while it was a document
        PRIMARY KEY (url_id, site_id)
    ) WITHOUT ROWID""",
    "ALTER TABLE sites ADD COLUMN page_revision INTEGER NOT NULL DEFAULT 1",  # of all that decides omissions
    "ALTER TABLE sites ADD COLUMN omissions_as_of INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE sites ADD COLUMN start_says_nofollow BOOLEAN NOT NULL DEFAULT false",
    "ALTER TABLE copies ADD COLUMN noindex BOOLEAN",
    "ALTER TABLE copies ADD COLUMN nofollow BOOLEAN",
    "ALTER TABLE copies ADD COLUMN canonical TEXT",
    "ALTER TABLE copies ADD COLUMN heading TEXT",  # a hash; NULL: the tags have not been read
    "ALTER TABLE copies ADD COLUMN robots_header TEXT",
    "ALTER TABLE copies ADD COLUMN title TEXT",
    "CREATE INDEX copies_by_heading ON copies (heading) WHERE heading IS NOT NULL",
    "CREATE INDEX copies_unread ON copies (url_id) WHERE heading IS NULL AND digest IS NOT NULL",
    """CREATE TABLE contents (                -- a cache, for the bodies that may be duplicates
        site_id INTEGER NOT NULL,
        digest TEXT NOT NULL,
        reading TEXT NOT NULL,                -- a hash of the URL, the filter and the template
        hash TEXT NOT NULL,                   -- '': it has no text
        PRIMARY KEY (digest, site_id)
    ) WITHOUT ROWID""",
    "CREATE INDEX contents_by_hash ON contents (site_id, hash)",
    """CREATE TRIGGER urls_deleted_with_omissions AFTER DELETE ON urls BEGIN
        DELETE FROM omissions WHERE url_id = OLD.url_id;
        UPDATE sites SET page_revision = page_revision + 1 WHERE OLD.mtime IS NOT NULL;
    END""",
    """CREATE TRIGGER urls_answered_otherwise AFTER UPDATE ON urls
    WHEN (OLD.status_code IS NOT NULL AND (OLD.status_code IS DISTINCT FROM NEW.status_code
        OR OLD.blocked IS DISTINCT FROM NEW.blocked OR OLD.by_spider != NEW.by_spider)) BEGIN
        UPDATE sites SET page_revision = page_revision + 1
        WHERE site_id IN (SELECT site_id FROM site_urls WHERE url_id = NEW.url_id);
    END""",
    "ALTER TABLE subscribers ADD COLUMN is_of_rows BOOLEAN NOT NULL DEFAULT false",  # of a watch list
    "ALTER TABLE subscribers ADD COLUMN knows_of_outage BOOLEAN NOT NULL DEFAULT false",  # of its rows
    "CREATE INDEX subscribers_by_site ON subscribers (site_id)",
    """CREATE TABLE alert_states (            -- a page's last number and flips, for one subscriber
        subscriber_id INTEGER NOT NULL,
        url_id INTEGER NOT NULL,
        watch TEXT NOT NULL,                  -- a hash of the filter and the conditions
        state TEXT NOT NULL,                  -- JSON
        settles_at REAL,                      -- when an edit that was withheld as a flip is sent after all
        PRIMARY KEY (url_id, subscriber_id, watch)
    ) WITHOUT ROWID""",
    "CREATE INDEX alert_states_by_subscriber ON alert_states (subscriber_id, settles_at)",
    """CREATE TRIGGER subscribers_deleted_with_alerts AFTER DELETE ON subscribers BEGIN
        DELETE FROM alert_states WHERE subscriber_id = OLD.subscriber_id;
    END""",
    """CREATE TRIGGER urls_deleted_with_alerts AFTER DELETE ON urls BEGIN
        DELETE FROM alert_states WHERE url_id = OLD.url_id;
    END""",
    "ALTER TABLE sites ADD COLUMN requested_after INTEGER",  # the last run before a check was asked for
    "ALTER TABLE sites ADD COLUMN request_accepts BOOLEAN NOT NULL DEFAULT false",
    "ALTER TABLE sites ADD COLUMN failed_runs INTEGER NOT NULL DEFAULT 0",  # in a row
    "ALTER TABLE sites ADD COLUMN trouble_since REAL",  # the start of the first of those
    "ALTER TABLE sites ADD COLUMN trouble_told TEXT",  # what its subscribers have heard of that
    "ALTER TABLE runs ADD COLUMN was_postponed BOOLEAN NOT NULL DEFAULT false",  # a service has stopped it
    "CREATE INDEX run_sites_by_run ON run_sites (run_id)",
    "ALTER TABLE replies ADD COLUMN cookies TEXT",  # a hash of those that were sent
    "ALTER TABLE results ADD COLUMN missed INTEGER NOT NULL DEFAULT 0",  # runs whose page lacked it
    "ALTER TABLE results ADD COLUMN missed_since REAL",
    "ALTER TABLE origins ADD COLUMN error_page TEXT",  # JSON: the title and text hash of its 404 page
    "ALTER TABLE hints ADD COLUMN unmatched TEXT",  # the filter that finds nothing in the page
    "ALTER TABLE entries ADD COLUMN author TEXT",
    "ALTER TABLE entries ADD COLUMN categories TEXT",  # one on each line
    "ALTER TABLE entries ADD COLUMN enclosure TEXT",
    "ALTER TABLE outbox ADD COLUMN fields TEXT",  # JSON: what a webhook gets beside a digest's text
    "ALTER TABLE outbox ADD COLUMN reached TEXT",  # JSON: those of its recipients that have it already
    "ALTER TABLE outbox ADD COLUMN is_set_aside BOOLEAN NOT NULL DEFAULT false",
    # `store copy` fills tables in this order, so `replicas` must follow all that fire these triggers.
    """CREATE TABLE corpus_log (              -- URLs whose exported document may have changed
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        url TEXT NOT NULL
    )""",
    "CREATE INDEX corpus_log_by_url ON corpus_log (url)",
    """CREATE TRIGGER corpus_log_inserted BEFORE INSERT ON corpus_log BEGIN
        DELETE FROM corpus_log WHERE url = NEW.url;
    END""",
    """CREATE TABLE replicas (                -- the cursors, folders and indexes that follow the corpus
        replica_id INTEGER PRIMARY KEY AUTOINCREMENT,
        kind TEXT NOT NULL,
        name TEXT NOT NULL,
        site TEXT NOT NULL,                   -- '': all sites
        form TEXT,                            -- its options and the extractor's version, once it is whole
        seq INTEGER NOT NULL,                 -- it is in step with `corpus_log` up to here
        used_at REAL NOT NULL
    )""",
    """CREATE TABLE replica_pages (           -- what a replica holds of each page
        url_hash TEXT NOT NULL,
        replica_id INTEGER NOT NULL,
        url TEXT NOT NULL,
        source TEXT,                          -- a hash of all that its document was made from
        parts TEXT NOT NULL,                  -- JSON: its rows or its file, each with a hash or a stamp
        unconfirmed TEXT,                     -- JSON: the parts that may or may not have been handed over
        PRIMARY KEY (replica_id, url_hash)
    )""",
    "CREATE INDEX unconfirmed_pages ON replica_pages (replica_id) WHERE unconfirmed IS NOT NULL",
    """CREATE TRIGGER replicas_deleted AFTER DELETE ON replicas BEGIN
        DELETE FROM replica_pages WHERE replica_id = OLD.replica_id;
    END""",
    *_logged("urls", "SELECT ROW.url AS url", insert="ROW.status_code > 0", delete="true"),
    *_logged("urls", "SELECT OLD.url AS url UNION SELECT NEW.url", update=_differ("url", *_ANSWER)),
    *_logged("copies", _ITS_URL, insert="true", delete="true"),
    *_logged("copies", _ITS_URL, update=_differ("digest", "content_type", "checked_only")),
    *_logged("site_urls", _ITS_URL, insert=_IS_CRAWLED, delete=_IS_CRAWLED, update=_differ("role")),
    *_logged("starts", _ITS_URL, insert="true", delete="true", update=_differ("options")),
    *_logged("versions", _ITS_URL, insert="true", delete="true"),
    *_logged("doubts", _ITS_URL, insert="true", delete="true"),
    *_logged("omissions", _ITS_URL, insert="true", delete="true"),
    *_logged("sites", _ITS_SITES_URLS, update=_differ("options")),
    *_logged("templates", _ITS_SITES_URLS, insert="true", delete="true", update=_differ("template")),
]
MIGRATIONS: list[Sequence[Step | Routine]] = [_FIRST, _SECOND]
