"""Feeds to publish, and a webhook to be told at."""

import json

from tests.support.web import Reply


def rss(*slugs, title="News"):
    """Newest first."""
    items = "".join(
        f"<item><guid>urn:{slug}</guid><title>{slug}</title><link>/{slug}</link></item>" for slug in slugs
    )
    body = f'<rss version="2.0"><channel><title>{title}</title>{items}</channel></rss>'
    return Reply(body, headers={"Content-Type": "application/rss+xml"})


class Hook:
    def __init__(self, web, path):
        self._web, self._path, self._accepted = web, path, []
        self.url = f"{web.origin}{path}".replace("http://", "json://bot:hunter2@")
        self.refuses = lambda message: False
        web.replies[path] = self._answer

    def messages(self):
        """Those accepted since the last call."""
        accepted, self._accepted = self._accepted, []
        return accepted

    def titles(self):
        return [message["title"] for message in self.messages()]

    def _answer(self, seen):
        if self.refuses(message := json.loads(seen.body)):
            return Reply(status=500)
        self._accepted.append(message)
        return Reply()
