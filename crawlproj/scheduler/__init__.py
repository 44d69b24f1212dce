"""The scheduler: its frontier is the store, and it lets a request go when the host is ready for it."""

from crawlproj.scheduler.scheduler import Scheduler

__all__ = ["Scheduler"]
