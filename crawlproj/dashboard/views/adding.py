"""The page that adds a site, a page, a list or a feed, with its preview."""

from collections.abc import Mapping

from starlette.responses import Response

from crawlproj.common.urls import Address
from crawlproj.dashboard import actions
from crawlproj.dashboard.context import RequestContext
from crawlproj.dashboard.input_checks import ADDRESS, checked_address, checked_list, problems_of
from crawlproj.dashboard.option_form import grouped_fields, options_in
from crawlproj.dashboard.previews import Preview, preview
from crawlproj.errors import UsageError
from crawlproj.sites.options import CREDENTIAL_OPTIONS


def empty_form(context: RequestContext) -> Response:
    return _form(context, {})


def submit(context: RequestContext) -> Response:
    """Adds what the pressed button says. Enter presses the first, which previews."""
    text, options = context.form.get(ADDRESS, ""), options_in(context.form)
    is_list = len(text.strip().splitlines()) > 1
    try:
        if kind := context.form.get("add"):
            return context.redirect(_add(context, "list" if is_list else kind, text, options))
        rows = checked_list(text, []) if is_list else [checked_address(text)]
        found = preview(rows[0], options, is_row=is_list, settings=context.request.app.state.settings)
        return _form(context, {}, found, rows if is_list else [])
    except UsageError as error:
        return _form(context, problems_of(error), is_list=is_list)


def _add(context: RequestContext, kind: str, text: str, options: dict[str, str]) -> str:
    """Returns the path to go on to."""
    if kind == "feed":
        own = {name: value for name, value in options.items() if name in (*CREDENTIAL_OPTIONS, "notify")}
        every = options.get("max_age", "").strip().lower()
        feed = actions.add_feed(context.reader, text, own | {"every": "" if every == "auto" else every})
        if title := options.get("name"):
            actions.edit_feed(context.reader, feed, {"title": title})
        return f"/feeds/{feed.feed_id}/edit?done=added"
    if kind == "list":
        site = actions.add_list(context.reader, text, options)
    else:
        site = actions.add_site(context.reader, text, options, is_one_page=kind == "page")
    return f"/sites/{site.site_id}?done=added"


def _form(
    context: RequestContext,
    errors: Mapping[str, str],
    found: Preview | None = None,
    rows: list[Address] | None = None,
    *,
    is_list: bool = False,
) -> Response:
    errors = {"max_age" if name == "every" else name: problem for name, problem in errors.items()}
    return context.render_form(
        "add.html",
        errors,
        groups=grouped_fields(context.form, errors),
        preview=found,
        rows=rows or [],
        is_list=is_list or bool(rows),
    )


FORMS = {"/add": empty_form}
POSTS = {"/add": submit}
