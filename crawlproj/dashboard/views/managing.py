"""The forms and buttons that change a site or a feed, and ignoring a part from a diff."""

from collections.abc import Callable, Mapping

from starlette.responses import Response

from crawlproj.changes.ignoring import suits_other_pages
from crawlproj.changes.reader import StoreReader
from crawlproj.dashboard import actions
from crawlproj.dashboard.context import RequestContext, View, found
from crawlproj.dashboard.input_checks import (
    ADDRESS,
    EDITABLE,
    list_as_text,
    problems_of,
    shown_in_form,
    stored_options,
    stored_rows,
)
from crawlproj.dashboard.option_form import grouped_fields, options_in
from crawlproj.dashboard.queries import change_with_seq
from crawlproj.errors import UsageError
from crawlproj.feeds.registry import FeedRow, feed_rows
from crawlproj.feeds.status import label_of
from crawlproj.notify.subscribers import feed_subscribers
from crawlproj.notify.targets import without_keys
from crawlproj.sites.ignored_parts import IgnoredPart, part_with_id
from crawlproj.sites.registry import Site


def site_form(context: RequestContext, errors: Mapping[str, str] | None = None) -> Response:
    site, errors = _site(context), dict(errors or {})
    values = {name: shown_in_form(name, text) for name, text in stored_options(context.db, site).items()}
    for name, typed in options_in(context.form).items():
        if name not in EDITABLE or not typed or shown_in_form(name, typed) == typed:
            values[name] = typed
        elif typed.replace("\r", "") != values.get(name):
            errors.setdefault(name, "nothing was saved, and a secret is never shown: type it again")
    rows = list_as_text(stored_rows(context.db, site)) if actions.is_stored_list(site) else None
    groups = grouped_fields(values, errors)
    return context.render_form(
        "edit_site.html", errors, site=site, groups=groups, rows=context.form.get(ADDRESS, rows)
    )


def edit_site(context: RequestContext) -> Response:
    site = _site(context)
    try:
        actions.edit_site(context.reader, site, options_in(context.form), rows=context.form.get(ADDRESS))
    except UsageError as error:
        return site_form(context, problems_of(error))
    return context.redirect(f"/sites/{site.site_id}?done=saved")


def ask_to_remove_site(context: RequestContext) -> Response:
    site = _site(context)
    return context.render("remove.html", name=site.name, back=f"/sites/{site.site_id}", is_feed=False)


def remove_site(context: RequestContext) -> Response:
    actions.remove_site(context.reader, _site(context))
    return context.redirect("/?done=removed")


def feed_form(context: RequestContext, errors: Mapping[str, str] | None = None) -> Response:
    feed = _feed(context)
    labels = {each.subscriber_id: label_of(each) for each in feed_subscribers(context.db, feed.feed_id)}
    return context.render_form(
        "edit_feed.html", errors or {}, feed=feed, address=without_keys(feed.url), subscribers=labels
    )


def edit_feed(context: RequestContext) -> Response:
    feed = _feed(context)
    try:
        actions.edit_feed(context.reader, feed, context.form)
    except UsageError as error:
        return feed_form(context, problems_of(error))
    return context.redirect(f"/feeds/{feed.feed_id}/edit?done=saved")


def unsubscribe(context: RequestContext) -> Response:
    feed = _feed(context)
    actions.unsubscribe(context.reader, feed, found(context.number("subscriber")))
    return context.redirect(f"/feeds/{feed.feed_id}/edit?done=saved")


def ask_to_remove_feed(context: RequestContext) -> Response:
    feed = _feed(context)
    return context.render("remove.html", name=feed.name, back=f"/feeds/{feed.feed_id}/edit", is_feed=True)


def remove_feed(context: RequestContext) -> Response:
    actions.remove_feed(context.reader, _feed(context))
    return context.redirect("/feeds?done=removed")


def ignore(context: RequestContext) -> Response:
    change = found(change_with_seq(context.db, found(context.number("id"))))
    try:
        part = actions.ignore(context.reader, change, context.form.get("passage", ""))
    except UsageError as error:
        return _refusal(context, "This part was not ignored", error, f"/changes/{change.seq}")
    return context.redirect(f"/ignored/{part.part_id}?change={change.seq}")


def ignored(context: RequestContext) -> Response:
    part = _part(context)
    site = context.reader.sites.get(part.site_id)
    may_spread = (
        suits_other_pages(part) and not part.is_site_wide and (site.is_list or site.options.max_depth)
    )
    return context.render(
        "ignored.html", part=part, site=site, may_spread=may_spread, is_named=suits_other_pages(part)
    )


def ignore_on_every_page(context: RequestContext) -> Response:
    part = _part(context)
    actions.ignore_on_every_page(context.reader, part)
    return context.redirect(f"/ignored/{part.part_id}?change={context.number('change') or ''}")


def undo_ignore(context: RequestContext) -> Response:
    part, seq = _part(context), context.number("change")
    actions.undo_ignore(context.reader, part)
    return context.redirect((f"/changes/{seq}" if seq else f"/sites/{part.site_id}") + "?done=undone")


def _site_button(action: Callable[[StoreReader, Site], object], done: str) -> View:
    def press(context: RequestContext) -> Response:
        site = _site(context)
        return _pressed(context, lambda: action(context.reader, site), f"/sites/{site.site_id}", done)

    return press


def _feed_button(action: Callable[[StoreReader, FeedRow], object], done: str) -> View:
    def press(context: RequestContext) -> Response:
        feed = _feed(context)
        return _pressed(context, lambda: action(context.reader, feed), f"/feeds/{feed.feed_id}/edit", done)

    return press


def _pressed(context: RequestContext, action: Callable[[], object], back: str, done: str) -> Response:
    try:
        action()
    except UsageError as error:
        return _refusal(context, "That did not work", error, back)
    return context.redirect(f"{back}?done={done}")


def _refusal(context: RequestContext, heading: str, error: UsageError, back: str) -> Response:
    return context.render_form("refusal.html", {"": str(error)}, heading=heading, back=back)


def _site(context: RequestContext) -> Site:
    return found(context.site("id"))


def _feed(context: RequestContext) -> FeedRow:
    feed_id = found(context.number("id") or None)
    return found(next(iter(feed_rows(context.db, context.now, feed_id)), None))


def _part(context: RequestContext) -> IgnoredPart:
    return found(part_with_id(context.db, found(context.number("id"))))


FORMS = {
    "/sites/{id}/edit": site_form,
    "/sites/{id}/remove": ask_to_remove_site,
    "/feeds/{id}/edit": feed_form,
    "/feeds/{id}/remove": ask_to_remove_feed,
    "/ignored/{id}": ignored,
}
POSTS = {
    "/sites/{id}/edit": edit_site,
    "/sites/{id}/remove": remove_site,
    "/sites/{id}/check": _site_button(actions.check_now, "requested"),
    "/sites/{id}/accept": _site_button(actions.accept, "accepted"),
    "/sites/{id}/pause": _site_button(actions.pause, "paused"),
    "/sites/{id}/resume": _site_button(actions.resume, "resumed"),
    "/sites/{id}/test": _site_button(actions.send_test, "sent"),
    "/feeds/{id}/edit": edit_feed,
    "/feeds/{id}/remove": remove_feed,
    "/feeds/{id}/check": _feed_button(actions.check_feed_now, "requested"),
    "/feeds/{id}/test": _feed_button(actions.send_feed_test, "sent"),
    "/feeds/{id}/unsubscribe": unsubscribe,
    "/changes/{id}/ignore": ignore,
    "/ignored/{id}/everywhere": ignore_on_every_page,
    "/ignored/{id}/undo": undo_ignore,
}
