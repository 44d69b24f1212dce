"""How users find feeds: service discovery (XEP-0030), search (XEP-0055) and vCards (XEP-0054)."""

from xml.etree.ElementTree import SubElement

from slixmpp import Iq
from slixmpp.exceptions import XMPPError
from slixmpp.plugins.xep_0004.stanza import Form
from slixmpp.plugins.xep_0054.stanza import VCardTemp
from slixmpp.xmlstream import register_stanza_plugin

from crawlproj.common.text import counted, one_line
from crawlproj.feeds.gateway.connection import Connection
from crawlproj.feeds.gateway.feed_status import GATEWAY_PRESENCE, find_reports, report_named, title_of
from crawlproj.feeds.gateway.forms import answers_in, new_form
from crawlproj.feeds.gateway.router import StanzaRouter
from crawlproj.feeds.status import FeedReport
from crawlproj.store.thread import StoreThread

# These keep an answer under the 512 KiB at which Prosody hangs up, however its text is escaped.
_MOST_ITEMS, _LONGEST_ITEM = 1000, 50
_MOST_RESULTS, _LONGEST_CELL = 100, 200
_LONGEST_CARD_FIELD = 2000
_CONTACT_FEATURES = ("http://jabber.org/protocol/disco#info", "urn:xmpp:ping", "vcard-temp")
_GATEWAY_FEATURES = (
    *_CONTACT_FEATURES,
    "http://jabber.org/protocol/disco#items",
    "jabber:iq:register",
    "jabber:iq:search",
    "jabber:x:data",
)


class Discovery:
    """Answers discovery, search and vCard requests with the feeds' contacts."""

    def __init__(self, connection: Connection, router: StanzaRouter, store: StoreThread) -> None:
        self._options = connection.options
        self._store = store
        connection.register_plugin("xep_0055", {"provide_search": False})
        # The plugin's own handlers would bypass the router's limits.
        connection.remove_handler("Disco Info")
        connection.remove_handler("Disco Items")
        router.route("iq@type=get/disco_info", self._describe)
        router.route("iq@type=get/disco_items", self._list)
        router.route("iq@type=get/search", self._offer_search)
        router.route("iq@type=set/search", self._search)
        register_stanza_plugin(Iq, VCardTemp)
        router.route("iq@type=get/vcard_temp", self._show_card)

    async def _describe(self, request: Iq) -> None:
        report, reply = await self._addressed(request, "disco_info"), request.reply()
        info = reply["disco_info"]
        if report:
            info.add_identity("client", "bot", title_of(report))
        else:
            info.add_identity("headline", "rss", "Feeds")
        info["features"] = _CONTACT_FEATURES if report else _GATEWAY_FEATURES
        reply.send()

    async def _list(self, request: Iq) -> None:
        reports = [] if await self._addressed(request, "disco_items") else await find_reports(self._store)
        reply = request.reply()
        items = reply["disco_items"]
        for report in reports[:_MOST_ITEMS]:
            items.add_item(self._options.contact(report.feed.name), name=title_of(report, _LONGEST_ITEM))
        reply.send()

    async def _show_card(self, request: Iq) -> None:
        report, reply = await self._addressed(request, "vcard_temp"), request.reply()
        card = reply["vcard_temp"]
        for name, text in _card_of(report).items():
            if text:
                SubElement(card.xml, f"{{{card.namespace}}}{name}").text = one_line(text, _LONGEST_CARD_FIELD)
        reply.send()

    async def _addressed(self, request: Iq, query: str) -> FeedReport | None:
        """The feed that a request is addressed to, or None for the gateway itself."""
        name = request["to"].user
        report = await report_named(self._store, name) if name else None
        if request[query].xml.get("node") or (name and not report):
            raise XMPPError("item-not-found")
        return report

    async def _offer_search(self, request: Iq) -> None:
        reply = request.reply()
        form = new_form(reply["search"], "Find a feed", "Give words of its title, description or URL.")
        form.add_field("search", "text-single", "Words")
        reply.send()

    async def _search(self, request: Iq) -> None:
        reports = await find_reports(self._store, " ".join(answers_in(request["search"]).values()))
        cut = f", of which these are the first {_MOST_RESULTS}" if len(reports) > _MOST_RESULTS else ""
        reply = request.reply()
        form = new_form(reply["search"], counted(len(reports), "feed") + cut, kind="result")
        self._tabulate(form, reports[:_MOST_RESULTS])
        reply.send()

    def _tabulate(self, form: Form, reports: list[FeedReport]) -> None:
        form.add_reported("jid", "jid-single", "Contact")
        for column in ("Title", "Description", "URL", "Status"):
            form.add_reported(column.lower(), "text-single", column)
        for report in reports:
            feed = report.feed
            form.add_item(
                {
                    "jid": self._options.contact(feed.name).bare,
                    "title": title_of(report, _LONGEST_CELL),
                    "description": one_line(feed.description or "", _LONGEST_CELL),
                    "url": one_line(report.shown_url, _LONGEST_CELL),
                    "status": report.status.value,
                }
            )


def _card_of(report: FeedReport | None) -> dict[str, str | None]:
    if report is None:
        return {"FN": "Feeds", "NICKNAME": "Feeds", "DESC": GATEWAY_PRESENCE.text}
    title = title_of(report)
    return {"FN": title, "NICKNAME": title, "URL": report.shown_url, "DESC": report.feed.description}
