"""PostgreSQL: advisory locks in place of lock files, and a connection that may be lost."""

import logging
import os
import re
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any, NamedTuple

import psycopg
from psycopg.conninfo import conninfo_to_dict

from crawlproj.errors import StoreError, UsageError
from crawlproj.store.database import LOCK_TRY_SECONDS, WRITING, Database, Result, Row, bound
from crawlproj.store.dialects.postgresql_sql import definition, spelled
from crawlproj.store.migrations import Step

logger = logging.getLogger(__name__)

_RETRIES = 3
# After a restart every worker has lost its lock, and none is dead for that.
_GRACE_SECONDS = 10
_ROWS_A_FETCH = 500
_SILENCE = "3 seconds"
_LOCK_KEY = "hashtextextended(current_schema() || ' crawlproj ' || :lock, 0)"
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 20,
    "keepalives_interval": 5,
    "tcp_user_timeout": 60_000,
}
_SESSION = "SET jit = off; SET extra_float_digits = 3"
# A crawl's statements each touch a few rows by key, however out of date the statistics are.
_CRAWL_SESSION = "SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off"
# A node that hangs in a transaction must not hold up the others for good.
_BEGIN = f"""BEGIN; SET LOCAL idle_in_transaction_session_timeout = '60s';
    SET LOCAL lock_timeout = '{LOCK_TRY_SECONDS}s'; SELECT pg_advisory_xact_lock({_LOCK_KEY});
    SET LOCAL lock_timeout = '60s'"""


class _Interrupted(StoreError):
    """The transaction was undone through no fault of its own."""


class _ColumnType(NamedTuple):
    name: str
    type: str


class _Holder(NamedTuple):
    name: str | None
    pid: int
    is_silent: bool | None


class Postgresql(Database):
    """A store in one schema of a PostgreSQL database."""

    is_shared = True
    seconds_to_reconnect = 2.0

    def __init__(self, url: str) -> None:
        # By this name, a process that waits for us can say whom it waits for.
        own_name = {"fallback_application_name": f"crawlproj, PID {os.getpid()} on {socket.gethostname()}"}
        self._options: dict[str, Any] = _DEFAULTS | own_name | _parsed(url) | {"client_encoding": "utf8"}
        super().__init__(_shown(self._options))
        self._session = [_SESSION]
        self._locks: set[str] = set()
        self._reconnected_at = float("-inf")
        self._cursor_numbers = count()
        self._connect()

    def prepare_to_crawl(self) -> None:
        self._session.append(_CRAWL_SESSION)
        self.run(_CRAWL_SESSION)

    def run(self, sql: str, /, **parameters: object) -> int:
        return self._execute(sql, parameters).rowcount

    def run_for_each(self, sql: str, rows: Sequence[dict[str, object]]) -> None:
        with self._errors():
            psycopg.Cursor(self._connection).executemany(spelled(sql), rows)

    def value(self, sql: str, /, **parameters: object) -> Any:
        row = self._execute(sql, parameters).fetchone()
        return row[0] if row else None

    def rows(self, row_type: type[Row], sql: str, /, **parameters: object) -> list[Row]:
        return list(map(row_type._make, self._execute(sql, parameters).fetchall()))

    def stream(self, row_type: type[Row], sql: str, /, **parameters: object) -> Iterator[Row]:
        name = f"rows_{next(self._cursor_numbers)}"
        outside = self._connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
        self._execute(f"DECLARE {name} CURSOR {'WITH HOLD' * outside} FOR {sql}", parameters)
        while rows := self.rows(row_type, f"FETCH {_ROWS_A_FETCH} FROM {name}"):
            yield from rows
        self.run(f"CLOSE {name}")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            self._wait_for_turn(self._try_to_begin)
            yield
        except BaseException:
            with suppress(StoreError):
                self.run("ROLLBACK")
            raise
        self._commit()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        self.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL cursor_tuple_fraction = 1")
        try:
            yield
        finally:
            with suppress(StoreError):
                self.run("ROLLBACK")

    def confirm_snapshot(self) -> None:
        """Does nothing, as the server keeps every snapshot whole."""

    def give_way(self) -> None:
        """Does nothing, as the server queues the writers."""

    def retrying(self, work: Callable[[], Result]) -> Result:
        for _ in range(_RETRIES):
            with suppress(_Interrupted):
                return work()
            self._reconnect()
            self.retries += 1
        return work()

    def acquire(self, lock: str) -> None:
        self._wait_for_lock(lock, lambda: self.value(f"SELECT pg_try_advisory_lock({_LOCK_KEY})", lock=lock))
        self._locks.add(lock)

    def release(self, lock: str) -> None:
        self._locks.discard(lock)
        with suppress(StoreError):
            self.run(f"SELECT pg_advisory_unlock({_LOCK_KEY})", lock=lock)

    def is_locked(self, lock: str) -> bool:
        if time.monotonic() - self._reconnected_at < _GRACE_SECONDS:
            return True
        probe = f"""CASE WHEN pg_try_advisory_lock_shared({_LOCK_KEY})
            THEN pg_advisory_unlock_shared({_LOCK_KEY}) END"""
        return not self.value(f"SELECT {probe}", lock=lock)

    def discard(self, lock: str) -> None:
        """Does nothing, as an advisory lock leaves nothing behind."""

    def apply(self, step: Step) -> None:
        if statement := definition(step) if isinstance(step, str) else step.postgresql:
            self.run(statement)

    def tables(self) -> set[str]:
        return set(self.column("SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()"))

    def column_types(self, table: str) -> dict[str, str]:
        query = """SELECT column_name::text, data_type::text FROM information_schema.columns
            WHERE table_schema = current_schema() AND table_name = :table ORDER BY ordinal_position"""
        return dict(self.rows(_ColumnType, query, table=table))

    def last_id(self, table: str, column: str) -> int:
        query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(:table, :column))"
        return int(self.value(query, table=table, column=column) or 0)

    def set_last_id(self, table: str, column: str, last_id: int) -> None:
        query = "SELECT setval(pg_get_serial_sequence(:table, :column), greatest(:id, 1), :id > 0)"
        self.run(query, table=table, column=column, id=last_id)

    def may_be_written(self) -> bool:
        return bool(self.value("SELECT has_table_privilege('urls', 'UPDATE') AND NOT pg_is_in_recovery()"))

    def size(self) -> int:
        sizes = """SELECT pg_total_relation_size(quote_ident(tablename)) FROM pg_tables
            WHERE schemaname = current_schema()"""
        return sum(self.column(sizes))

    def shrink(self) -> None:
        """Does nothing, as a vacuum reads whole indexes however little is free."""

    def tidy(self) -> None:
        self.run("VACUUM bodies, versions")

    def close(self) -> None:
        self._connection.close()

    def _connect(self) -> None:
        try:
            # Bound by the client, a parameter needs no declared type, and statements can be sent together.
            self._connection = psycopg.connect(
                **self._options, autocommit=True, cursor_factory=psycopg.ClientCursor
            )
        except psycopg.Error as error:
            raise _Interrupted(f"cannot open the store {self.name}: {_cause(error)}") from None
        for statement in self._session:
            self.run(statement)
        for lock in self._locks:
            self.run(f"SELECT pg_try_advisory_lock({_LOCK_KEY})", lock=lock)

    def _reconnect(self) -> None:
        if not self._connection.closed:
            return
        logger.warning("Lost the connection to the store; trying again.")
        give_up_at = time.monotonic() + self.longest_outage
        while True:
            try:
                self._connect()
                break
            except _Interrupted as error:
                if not self.is_patient() or time.monotonic() > give_up_at:
                    raise StoreError(str(error)) from None
            time.sleep(0.25)
        self._reconnected_at = time.monotonic()

    def _holder_of(self, lock: str) -> str | None:
        holder = self.row(
            _Holder,
            f"""SELECT application_name, pid,
                state = 'idle in transaction' AND state_change < clock_timestamp() - interval '{_SILENCE}'
            FROM pg_locks JOIN pg_stat_activity USING (pid)
            WHERE locktype = 'advisory' AND granted AND datname = current_database() AND objsubid = 1
                AND (classid::bigint << 32 | objid::bigint) = {_LOCK_KEY}""",
            lock=lock,
        )
        if holder is None:
            return None
        return (holder.name or f"server process {holder.pid}") + ", which seems stopped" * bool(
            holder.is_silent
        )

    def _try_to_begin(self) -> bool:
        with self._errors():
            try:
                self._connection.execute(spelled(_BEGIN), {"lock": WRITING})
            except psycopg.errors.LockNotAvailable:
                self._connection.execute("ROLLBACK")
                return False
        return True

    def _commit(self) -> None:
        """Commits. If the answer is lost it asks the server, as a batch must not be written twice."""
        transaction = self.value("SELECT pg_current_xact_id_if_assigned()::text")
        try:
            self.run("COMMIT")
        except _Interrupted:
            self._reconnect()
            if transaction and not self._was_committed(transaction):
                raise

    def _was_committed(self, transaction: str) -> bool:
        status = """SELECT CASE WHEN CAST(:id AS xid8) < pg_current_xact_id()
            THEN pg_xact_status(CAST(:id AS xid8)) END"""
        try:
            while (answer := self.value(status, id=transaction)) == "in progress":
                time.sleep(0.25)
        except _Interrupted as error:
            raise StoreError(str(error)) from None
        return bool(answer == "committed")

    def _execute(self, sql: str, parameters: dict[str, object]) -> psycopg.Cursor[Any]:
        with self._errors():
            return self._connection.execute(spelled(sql), bound(parameters))

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            is_passing = self._connection.closed or isinstance(error, psycopg.errors.DeadlockDetected)
            kind = _Interrupted if is_passing else StoreError
            raise kind(f"cannot use the store {self.name}: {_cause(error)}") from error


def _parsed(url: str) -> dict[str, Any]:
    """A URL's connection options. libpq's errors would quote the URL, or half a password as the host."""
    address = url.partition("://")[2]
    login = address.rpartition("@")[0]
    with suppress(psycopg.Error):
        if not re.search("[@/]", login) or re.match(r"[^:]*\?", login):
            return conninfo_to_dict(url)
    raise UsageError("the PostgreSQL URL is malformed; in a password, write @ as %40, / as %2F and % as %25")


def _shown(options: dict[str, Any]) -> str:
    user = f"{options['user']}@" if "user" in options else ""
    port = f":{options['port']}" if "port" in options else ""
    return f"postgresql://{user}{options.get('host', '')}{port}/{options.get('dbname', '')}"


def _cause(error: psycopg.Error) -> str:
    """An error's cause in one line. libpq adds lines of advice, and repeats the address."""
    line = (error.diag.message_primary or str(error)).partition("\n")[0]
    return line.rpartition("failed: ")[2].removeprefix("FATAL:").strip()
