"""The SQL for what is known of users' spiders: whose each is, and which of its callbacks yield requests."""

from typing import NamedTuple

import orjson

from crawlproj.store.database import Database


class Owner(NamedTuple):
    """A Scrapy project."""

    bot_name: str
    scrapyd_project: str | None

    def may_be(self, other: "Owner") -> bool:
        """A project that runs under scrapyd may be run by hand too."""
        if self.scrapyd_project and other.scrapyd_project:
            return self.scrapyd_project == other.scrapyd_project
        return self.bot_name == other.bot_name


def stored_name(db: Database, spider: str, owner: Owner) -> str:
    """What a spider is stored under: its name, or `project/name` where another project had that first."""
    names = [spider, *(f"{project}/{spider}" for project in owner if project)]
    with db.transaction():
        owners = {
            name: db.row(Owner, "SELECT bot_name, scrapyd_project FROM spiders WHERE name = :name", name=name)
            for name in names
        }
        own = (name for name, known in owners.items() if known and known.may_be(owner))
        name = next(own, names[-1] if owners[spider] else spider)
        db.run(
            """INSERT INTO spiders (name, bot_name, scrapyd_project) VALUES (:name, :bot, :project)
            ON CONFLICT (name) DO UPDATE SET bot_name = excluded.bot_name,
                scrapyd_project = coalesce(excluded.scrapyd_project, spiders.scrapyd_project)""",
            name=name,
            bot=owner.bot_name,
            project=owner.scrapyd_project,
        )
    return name


def hubs_of(db: Database, name: str) -> set[str]:
    return set(orjson.loads(db.value("SELECT hubs FROM spiders WHERE name = :name", name=name) or "[]"))


def add_hubs(db: Database, name: str, callbacks: set[str]) -> None:
    hubs = orjson.dumps(sorted(hubs_of(db, name) | callbacks)).decode()
    db.run("UPDATE spiders SET hubs = :hubs WHERE name = :name", name=name, hubs=hubs)


def note_own_access(db: Database, name: str, has_own_access: bool) -> bool:
    """Whether the spider has ever given a request a proxy, cookies or a credential of its own."""
    update = "UPDATE spiders SET own_access = own_access OR :own WHERE name = :name RETURNING own_access"
    return bool(db.value(update, name=name, own=has_own_access)) or has_own_access
