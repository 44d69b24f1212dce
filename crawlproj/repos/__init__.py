"""One cache of Git clones for all of a user's projects and processes. It needs no Scrapy."""

from crawlproj.repos.access import Reach
from crawlproj.repos.cache import RepoCache
from crawlproj.repos.errors import MissingRepoError, RepoError

__all__ = ["MissingRepoError", "Reach", "RepoCache", "RepoError"]
