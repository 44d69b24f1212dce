"""`scrapy feeds gateway`: each feed is a contact in any Jabber client."""

from importlib.util import find_spec
from typing import Any

from scrapy import Spider

from crawlproj.common.extras import Extra, MissingExtraError


def gateway_spider(
    server: str | None, domain: str | None, admins: list[str], allowed: list[str]
) -> tuple[type[Spider], dict[str, Any]]:
    """The spider, and the options to start it with. Raises UsageError."""
    if find_spec("slixmpp") is None:
        raise MissingExtraError("the gateway", Extra.XMPP)
    from crawlproj.feeds.gateway.options import read_options
    from crawlproj.feeds.gateway.spider import GatewaySpider

    return GatewaySpider, {"options": read_options(server, domain, admins, allowed)}
