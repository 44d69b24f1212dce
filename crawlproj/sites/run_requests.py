"""The SQL for requested runs: a user asks that a whole site be checked now, and a service does it."""

from crawlproj.store.database import Database, batch


def request_run(db: Database, site_id: int, *, accept: bool = False) -> None:
    """Has any service check the whole site soon, even if it is paused. Call it in a transaction."""
    db.run(
        """UPDATE sites SET requested_after = :last_run, request_accepts = request_accepts OR :accept
        WHERE site_id = :site""",
        site=site_id,
        last_run=db.last_id("runs", "run_id"),
        accept=accept,
    )


def withdraw_request(db: Database, site_id: int) -> None:
    db.run("UPDATE sites SET requested_after = NULL, request_accepts = false WHERE site_id = :id", id=site_id)


def close_requests(db: Database, site_ids: list[int], run_id: int, *, has_accepted: bool) -> None:
    """Closes the requests that a finished run of all these sites' pages has met."""
    db.run(
        f"""UPDATE sites SET requested_after = NULL, request_accepts = false
        WHERE site_id IN {batch("sites", "id")} AND requested_after < :run
            AND (:has_accepted OR NOT request_accepts)""",
        sites=site_ids,
        run=run_id,
        has_accepted=has_accepted,
    )
