"""Scrapy's HTTP handler, with a bound on the connections that it keeps open."""

from itertools import islice

from scrapy import Request
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler
from scrapy.http import Response

# There is a handler for each scheme, and a process may usually open 1,024 files.
_MOST_IDLE_CONNECTIONS = 192


class BoundedHttpHandler(HTTP11DownloadHandler):
    """Twisted keeps every idle connection for four minutes, and has no setting for their number."""

    async def download_request(self, request: Request) -> Response:
        idle_timers = self._pool._timeouts
        for oldest in islice(idle_timers.values(), max(0, len(idle_timers) - _MOST_IDLE_CONNECTIONS)):
            oldest.reset(0)
        return await super().download_request(request)
