"""One session for each set of credentials: it logs in, tells whether it has ended, and logs in again.

No answer proves that a session has ended. So a suspicious one is held against a witness: a page that is known
to look different to a stranger. If the witness still looks as it did, the answer is the truth about its page.
"""

import asyncio
import re
import time
from collections import Counter, defaultdict
from typing import NamedTuple

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.http.cookies import CookieJar
from scrapy.settings import BaseSettings

from crawlproj.common.secrets import MissingSecretError, resolved
from crawlproj.common.urls import host_of
from crawlproj.errors import UsageError
from crawlproj.extensions import Component
from crawlproj.fetching.credentials import Credentials
from crawlproj.fetching.failures import RequestBlocked
from crawlproj.fetching.saved_state import SavedCookie
from crawlproj.logins.client import Client, LoginForm, Look, OutageError, SessionError, refusal
from crawlproj.logins.signs import ASKS_FOR_LOGIN, REFUSAL, Sign, described, signs_of_page
from crawlproj.store.copies import stored_body
from crawlproj.store.thread import StoreThread

_MOST_LOGINS_WITHOUT_A_PAGE = 5
_MOST_NEEDLESS_LOGINS = 2
_MOST_CANDIDATES = 5
_SECRET_NAME = re.compile(r"auth|key|token|secret|pass|sess|sid|srf|jwt", re.I)
_RANDOM_TEXT = re.compile(r"(?=[a-zA-Z]{0,40}\d)[a-zA-Z0-9]{12}")


class Answer(NamedTuple):
    """A response, as far as it bears on its session."""

    url: str
    signs: Sign
    jar: CookieJar
    """The cookies that it was asked for with. Each login has a new jar."""
    was_live: bool
    signs_before: Sign | None
    """Those that it had before the last login, if it is being fetched again."""


class Account:
    """The logins with one user name and password, which several sites or feeds may share."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._refusal: str | None = None

    async def log_in(self, client: Client, form: LoginForm, jar: CookieJar) -> str | None:
        """As `Client.log_in`, but one at a time, so that a refused password is posted only once."""
        async with self._lock:
            if self._refusal:
                raise SessionError(self._refusal, is_final=True)
            try:
                return await client.log_in(form, jar)
            except SessionError as error:
                self._refusal = str(error) if error.is_final else None
                raise


class Session:
    """The state that belongs to one set of credentials in this process."""

    def __init__(
        self,
        crawler: Crawler,
        credentials: Credentials,
        accounts: defaultdict[LoginForm, Account],
        *,
        accepts: bool,
    ) -> None:
        self.credentials = credentials
        self._accounts = accounts
        self.headers: dict[str, str] = {}
        self.proxy: str | None = None
        self.jar = CookieJar()
        self.error: SessionError | None = None
        self._crawler, self._client, self._accepts = crawler, Client(crawler, credentials), accepts
        self._form: LoginForm | None = None
        self._cookies: list[SavedCookie] = []
        self._lock = asyncio.Lock()
        self._is_open = False
        self._usual = ~REFUSAL
        """The signs that the start page has although we are logged in."""
        self._witness: tuple[str, Sign] | None = None
        self._last_good: tuple[str, Sign] | None = None
        self._candidates: set[str] = set()
        self._look = Look(Sign.NONE)
        self._looked_at = 0.0
        self._logins_without_a_page = 0
        self._needless_logins: Counter[Sign] = Counter()

    @property
    def secrets(self) -> list[str]:
        """What must not be stored if the site echoes it. Ordinary words are left, as pages may use them."""
        typed = [
            value.split()[-1] for name, value in self.headers.items() if value and _SECRET_NAME.search(name)
        ]
        typed += [self._form.password] if self._form else []
        cookies = (cookie.value or "" for cookie in self.jar if _SECRET_NAME.search(cookie.name))
        return [
            *(each for each in typed if len(each) >= 8 and not each.isalpha()),
            *filter(_RANDOM_TEXT.search, cookies),
        ]

    @property
    def is_outdated(self) -> bool:
        """Whether a long run should start afresh, as an outage may be over or the cookie file has changed."""
        if self.error or not self._is_open:
            return bool(self.error and not self.error.is_final)
        try:
            return not set(self.credentials.saved_state().cookies) <= set(self._cookies)
        except MissingSecretError:
            return True

    async def ready(self) -> None:
        """Waits until pages can be asked for. Raises SessionError."""
        async with self._lock:
            if not (self._is_open or self.error):
                try:
                    await self._open()
                except MissingSecretError as missing:
                    self.error = SessionError(f"lacks a secret: {missing}")
                except OutageError as outage:
                    self.error = SessionError(f"cannot be reached to log in: {outage}")
                except SessionError as error:
                    self.error = error
                self._is_open = True
        self._raise_error()

    async def was_logged_out(self, answer: Answer) -> bool:
        """Whether the page must be fetched again, now that we have logged in anew. Raises RequestBlocked."""
        if not answer.signs & ~self._usual:
            self._note_good(answer)
            return False
        arrived_at = time.monotonic()
        async with self._lock:
            self._raise_error()
            if answer.jar is not self.jar:
                return True
            try:
                return await self._judge(answer, arrived_at)
            except OutageError as outage:
                raise RequestBlocked(host_of(answer.url), f"cannot confirm the session: {outage}") from None
            except SessionError as error:
                self.error = error
                raise

    def _raise_error(self) -> None:
        if self.error:
            raise SessionError(str(self.error), is_final=self.error.is_final)

    def _note_good(self, answer: Answer) -> None:
        if answer.jar is self.jar:
            self._last_good, self._logins_without_a_page = (answer.url, answer.signs), 0

    async def _open(self) -> None:
        self._read_secrets()
        self.jar, home = self._new_jar(), self.credentials.home
        if self._form:
            stranger = await self._client.look_at(home, CookieJar())
            await self._log_in(self._form, stranger)
            self._witness = (home, self._usual) if stranger.signs & ~self._usual else None
        elif self.credentials.has_session and not self._accepts:
            # The cookies may have expired since the last run, so only the stored page shows what is usual.
            stored = await self._stored_signs(home)
            self._usual = ~REFUSAL if stored is None else stored & ~REFUSAL

    async def _stored_signs(self, url: str) -> Sign | None:
        store = StoreThread.of(self._crawler)
        body = await store.read(stored_body, store.db, url)
        return signs_of_page(url, 200, None, body, None) if body else None

    def _read_secrets(self) -> None:
        given = self.credentials
        self.headers, self.proxy = given.resolved_headers(), given.resolved_proxy()
        self._cookies = given.saved_state().cookies
        typed = (each.strip().partition("=") for each in self.headers.pop("Cookie", "").split(";"))
        self._cookies += [SavedCookie(name, value) for name, _, value in typed if name]
        if given.login:
            fields = tuple((name, resolved(value)) for name, value in given.login_field)
            user = given.login_user and resolved(given.login_user)
            self._form = LoginForm(given.login, user, resolved(given.login_password or ""), fields)

    def _new_jar(self) -> CookieJar:
        lines = [
            f"{each.name}={each.value}; Path={each.path}"
            + f"; Domain={each.domain}" * each.domain.startswith(".")
            for each in self._cookies
        ]
        jar, home = CookieJar(), self.credentials.home
        jar.extract_cookies(Response(home, headers={"Set-Cookie": lines}), Request(home))
        return jar

    async def _log_in(self, form: LoginForm, stranger: Look | None = None) -> None:
        if self._logins_without_a_page == _MOST_LOGINS_WITHOUT_A_PAGE:
            raise SessionError("ends each session as soon as it has begun")
        self._logins_without_a_page += 1
        # A new jar keeps the logged-out answers that are still on their way from touching the new session.
        jar, home = self._new_jar(), self.credentials.home
        try:
            complaint = await self._accounts[form].log_in(self._client, form, jar)
            look = await self._client.look_at(home, jar)
        except OutageError as outage:
            raise SessionError(f"cannot be reached to log in: {outage}") from None
        if look.signs & REFUSAL or (complaint and look == stranger):
            raise refusal(complaint or f"afterwards, {home} still {described(look.signs)}")
        self.jar, self._usual = jar, look.signs
        if self._witness and self._witness[0] == home:
            self._witness = home, look.signs

    async def _judge(self, answer: Answer, arrived_at: float) -> bool:
        if self._form is None:
            await self._require_session(answer, arrived_at)
            return False
        if witness := self._witness or await self._find_witness():
            has_ended = bool((await self._look_since(arrived_at, witness[0])).signs & ~witness[1])
        else:
            has_ended = self._is_worth_a_login(answer)
        if has_ended:
            await self._log_in(self._form)
        else:
            self._logins_without_a_page = 0
        return has_ended

    async def _require_session(self, answer: Answer, arrived_at: float) -> None:
        """Raises SessionError if the session has ended, as there is no form to log in again with."""
        if self._accepts:
            return
        url = self.credentials.home
        look = await self._look_since(arrived_at, url)
        signs = look.signs & ~self._usual
        if not signs and answer.was_live and not look.offers_logout:
            # The start page may be public. A site's own login page has always asked for a login.
            url, before = answer.url, await self._stored_signs(answer.url) or Sign.NONE
            signs = answer.signs & ASKS_FOR_LOGIN & ~before
        if signs:
            what = "cookies" if self.credentials.cookies else "header"
            raise SessionError(f"is not logged in: {url} {described(signs)}. Renew what {what}= gives")

    async def _look_since(self, moment: float, url: str) -> Look:
        """One look serves all the answers that came before it began."""
        if self._looked_at <= moment:
            began_at = time.monotonic()
            self._look, self._looked_at = await self._client.look_at(url, self.jar), began_at
        return self._look

    async def _find_witness(self) -> tuple[str, Sign] | None:
        """Where the start page is public, the last page that answered well may not be."""
        if self._last_good and len(self._candidates) < _MOST_CANDIDATES:
            url, signs = self._last_good
            if url not in self._candidates and url != self.credentials.home:
                self._candidates.add(url)
                if (await self._client.look_at(url, CookieJar())).signs & REFUSAL:
                    self._witness = url, signs | ~REFUSAL
        return self._witness

    def _is_worth_a_login(self, answer: Answer) -> bool:
        """Without a witness, only a new login tells. A sign that has outlasted two is not tried again."""
        if answer.signs_before == answer.signs:
            self._needless_logins[answer.signs] += 1
            return False
        is_strong = answer.signs & ~self._usual & ~Sign.NO_LOGOUT
        return bool(is_strong) and self._needless_logins[answer.signs] < _MOST_NEEDLESS_LOGINS


class Sessions(Component):
    """The Scrapy extension that holds a process's sessions."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self.accepts = False
        """Whether answers are believed although they look logged out, where there is no form."""
        self._sessions: dict[Credentials, Session] = {}
        self._accounts: defaultdict[LoginForm, Account] = defaultdict(Account)

    def __getitem__(self, credentials: Credentials) -> Session:
        if credentials not in self._sessions:
            self._sessions[credentials] = Session(
                self._crawler, credentials, self._accounts, accepts=self.accepts
            )
        return self._sessions[credentials]

    async def problem_with(self, credentials: Credentials | None) -> str | None:
        """Logs in if that is still to do, and says why the credentials do not work."""
        try:
            if credentials:
                await self[credentials].ready()
        except SessionError as error:
            return str(error)
        return None

    def drop_if_outdated(self, credentials: Credentials | None) -> None:
        if credentials and self[credentials].is_outdated:
            del self._sessions[credentials]


def refuse_global_credentials(settings: BaseSettings) -> None:
    """Raises UsageError for a secret that Scrapy would send to every host."""
    for name, value in settings.getdict("DEFAULT_REQUEST_HEADERS").items():
        text = name.decode() if isinstance(name, bytes) else name
        if value and text.lower() in ("cookie", "authorization"):
            raise UsageError(
                f"{text} in DEFAULT_REQUEST_HEADERS would go to every host: "
                f"give it to one site or feed with -a header='{text}: VALUE'"
            )
