"""The SQL for what alerts remember of each page."""

import json
from dataclasses import asdict
from typing import NamedTuple

from crawlproj.changes.alert_rules import AlertState
from crawlproj.sites.registry import Site
from crawlproj.store.database import Database, batch, batch_by_url

_OF_SUBSCRIBER = "FROM alert_states JOIN urls USING (url_id) WHERE subscriber_id = :id"


class StateKey(NamedTuple):
    """A page, and the key of one of its watches."""

    url: str
    watch: str


class AlertStates:
    """One subscriber's states. Each is read when it is first needed, and written by `save`."""

    def __init__(self, db: Database, site: Site, subscriber_id: int) -> None:
        self._site = site
        self._db = db
        self._id = subscriber_id
        self._used: dict[StateKey, AlertState] = {}

    def get(self, key: StateKey) -> AlertState:
        if key not in self._used:
            query = f"SELECT state {_OF_SUBSCRIBER} AND url = :url AND watch = :watch"
            stored = self._db.value(query, id=self._id, url=key.url, watch=key.watch)
            self._used[key] = AlertState(**json.loads(stored or "{}"))
        return self._used[key]

    def stored_keys(self) -> set[StateKey]:
        return set(self._db.rows(StateKey, f"SELECT url, watch {_OF_SUBSCRIBER}", id=self._id))

    def settled(self, now: float) -> list[StateKey]:
        """The pages whose last edit was withheld as a flip, and has not been undone in time."""
        query = f"SELECT url, watch {_OF_SUBSCRIBER} AND settles_at < :now"
        stored = self._db.rows(StateKey, query, id=self._id, now=now)
        return [key for key in stored if self.get(key).withheld_seq and self.get(key).flips_until < now]

    def save(self) -> None:
        if not self._used:
            return
        self._drop_outdated()
        self._db.run(
            f"""INSERT INTO alert_states (subscriber_id, url_id, watch, state, settles_at)
            SELECT :id, url_id, watch, text, nullif(time, 0)
            FROM {batch_by_url("rows", "watch", "text", "time")} AS given WHERE true
            ON CONFLICT (subscriber_id, url_id, watch)
            DO UPDATE SET state = excluded.state, settles_at = excluded.settles_at""",
            id=self._id,
            rows=[
                (*key, json.dumps(asdict(state)), state.flips_until if state.withheld_seq else 0)
                for key, state in self._used.items()
            ],
        )

    def _drop_outdated(self) -> None:
        """Forgets these pages' former watches. One that came back would start from a stale number."""
        stored = self._db.rows(
            StateKey,
            f"SELECT url, watch {_OF_SUBSCRIBER} AND url IN {batch('urls', 'url')}",
            id=self._id,
            urls=[key.url for key in self._used],
        )
        for url, watch in stored:
            if all(each.key != watch for each in self._site.watches_of(url)):
                self._db.run(
                    """DELETE FROM alert_states WHERE subscriber_id = :id AND watch = :watch
                    AND url_id = (SELECT url_id FROM urls WHERE url = :url)""",
                    id=self._id,
                    url=url,
                    watch=watch,
                )
