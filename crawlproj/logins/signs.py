"""The signs in an answer that its visitor may not be logged in."""

import re
from enum import Flag, auto
from html import unescape
from http import HTTPStatus

from crawlproj.common.http import TEMPORARY_REDIRECT_STATUSES, Outcome, outcome_of
from crawlproj.common.urls import resolve
from crawlproj.content.html import is_html
from crawlproj.content.stand_ins import PASSWORD_FIELD, leads_to_login
from crawlproj.logins.actions import is_page

_LOGOUT = re.compile(
    rb"""(?:href|action|data-url)=["']?[^"'<>\s]*(?:(?:log|sign)[_-]?(?:out|off)|abmelden)""", re.I
)
_LOGIN_LINK = re.compile(
    rb"""href=["']?([^"'<>\s]{0,300}?(?:log[_-]?[io]n|sign[_-]?in|anmelden)[^"'<>\s]*)""", re.I
)
_HEADLINE = re.compile(rb"<(?:title|h1)\b[^<>]*>([^<]{0,200})", re.I)
_ASKS_TO_LOG_IN = re.compile(
    r"(?:^|[|:·–—-] )(?:please )?(?:(?:log|sign)[ -]?[io]n|authentication|anmeld(?:en|ung))"
    r"(?: required| erforderlich| to continue)?[.!]?(?:$| [|:·–—-])|session (?:has )?expired|not logged in",
    re.I,
)


class Sign(Flag):
    """One sign. None is proof: the page may be forbidden or gone, or always look so."""

    NONE = 0
    UNAUTHORIZED = auto()
    FORBIDDEN = auto()
    TO_LOGIN = auto()
    """A redirect to a login."""
    LOGIN_PAGE = auto()
    """A page whose headline asks to log in, with a form or a link for that."""
    PASSWORD_FIELD = auto()
    LOGIN_LINK = auto()
    NO_LOGOUT = auto()
    ELSEWHERE = auto()
    """Another temporary redirect."""
    MISSING = auto()
    """Some servers do not admit to strangers that a page exists."""


ASKS_FOR_LOGIN = Sign.UNAUTHORIZED | Sign.TO_LOGIN | Sign.LOGIN_PAGE
REFUSAL = ASKS_FOR_LOGIN | Sign.FORBIDDEN
OF_A_LOST_PAGE = Sign.ELSEWHERE | Sign.MISSING


def signs_of_redirect(url: str, status: int, target: str, login: str | None) -> Sign:
    is_temporary = status in TEMPORARY_REDIRECT_STATUSES
    if _is_login(url, target, login, is_temporary=is_temporary):
        return Sign.TO_LOGIN
    return Sign.ELSEWHERE if is_temporary else Sign.NONE


def signs_of_page(url: str, status: int, content_type: str | None, body: bytes, login: str | None) -> Sign:
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return Sign.UNAUTHORIZED if status == HTTPStatus.UNAUTHORIZED else Sign.FORBIDDEN
    signs = Sign.MISSING if outcome_of(status) is Outcome.DEAD else Sign.NONE
    if outcome_of(status) not in (Outcome.PAGE, Outcome.DEAD) or not (body and is_html(content_type, body)):
        return signs
    if PASSWORD_FIELD.search(body):
        signs |= Sign.PASSWORD_FIELD
    links = (resolve(url, unescape(found.decode("latin-1"))) for found in _LOGIN_LINK.findall(body))
    if any(link and _is_login(url, link, login, is_temporary=True) for link in links):
        signs |= Sign.LOGIN_LINK
    if offers_logout(body):
        return signs
    headlines = (
        " ".join(unescape(each.decode(errors="replace")).split()) for each in _HEADLINE.findall(body)
    )
    if signs & (Sign.PASSWORD_FIELD | Sign.LOGIN_LINK) and any(map(_ASKS_TO_LOG_IN.search, headlines)):
        signs |= Sign.LOGIN_PAGE
    return signs | Sign.NO_LOGOUT


def offers_logout(body: bytes) -> bool:
    return bool(_LOGOUT.search(body))


def described(signs: Sign) -> str:
    """The strongest of the signs, in words that follow a URL."""
    words = {
        Sign.UNAUTHORIZED: "answers 401",
        Sign.FORBIDDEN: "answers 403",
        Sign.TO_LOGIN: "redirects to a login",
        Sign.LOGIN_PAGE | Sign.PASSWORD_FIELD: "asks for a login",
        Sign.MISSING: "is not found",
        Sign.ELSEWHERE: "redirects elsewhere",
    }
    return next((text for sign, text in words.items() if sign & signs), "looks as it does to a stranger")


def _is_login(url: str, target: str, login: str | None, *, is_temporary: bool) -> bool:
    is_named = login and is_page(target, login) and not is_page(url, login)
    return bool(is_named) or leads_to_login(url, target, is_temporary=is_temporary)
