"""Defaults and wiring. The manual lists the settings that users may want to change."""

import os
import warnings
from importlib.util import find_spec

from crawlproj import __version__

# Or the cookie middleware downloads the public suffix list in mid-crawl; tldextract ships a copy.
os.environ.setdefault("TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS", "")
# The standard library drops some malformed cookies with a traceback.
warnings.filterwarnings("ignore", "http.cookiejar bug")

BOT_NAME = "crawlproj"
USER_AGENT = f"crawlproj/{__version__.rpartition('.')[0]}"
SPIDER_MODULES = ["crawlproj.spiders"]
NEWSPIDER_MODULE = "crawlproj.spiders"
COMMANDS_MODULE = "crawlproj.commands"

SCHEDULER = "crawlproj.fetching.scheduler.HostScheduler"
EXTENSIONS = {
    "crawlproj.extensions.exit_status.ExitStatus": 10,
    "crawlproj.store.thread.StoreThread": 20,
    "crawlproj.logins.sessions.Sessions": 22,
    "crawlproj.crawl.recorder.PageRecorder": 25,
    "crawlproj.crawl.progress.Progress": 30,
    "crawlproj.crawl.summary.Summary": 40,
    "scrapy.extensions.feedexport.FeedExporter": None,
    "crawlproj.extensions.item_exports.FeedExporter": 50,
}
DOWNLOADER_MIDDLEWARES = {
    # The scheduler reads robots.txt before it lets a request go.
    "scrapy.downloadermiddlewares.robotstxt.RobotsTxtMiddleware": None,
    "crawlproj.middlewares.access.BlockedRequestMiddleware": 100,
    "crawlproj.middlewares.access.LoginMiddleware": 110,
    "crawlproj.middlewares.freshness.FreshnessMiddleware": 200,
    "crawlproj.middlewares.language.LanguageMiddleware": 410,
    "crawlproj.middlewares.cookie_gate.CookieGateMiddleware": 540,
    "crawlproj.middlewares.spelling.SpellingMiddleware": 545,
    "crawlproj.middlewares.sessions.SessionMiddleware": 547,
    "scrapy.downloadermiddlewares.retry.RetryMiddleware": None,
    "crawlproj.middlewares.retry.RetryMiddleware": 550,
    "crawlproj.middlewares.bodies.BodyMiddleware": 595,
    "crawlproj.middlewares.sessions.CredentialsMiddleware": 690,
    "crawlproj.middlewares.addresses.PrivateAddressMiddleware": 760,
    "crawlproj.middlewares.feedback.FeedbackMiddleware": 950,
}
# In the base, so that it stays when a user replaces ITEM_PIPELINES.
ITEM_PIPELINES_BASE = {"crawlproj.pipelines.YieldedItemPipeline": -20_000}
ITEM_PIPELINES = {"crawlproj.pipelines.StorePipeline": 100}

# Politeness
ROBOTSTXT_OBEY = True
CONCURRENT_REQUESTS = 64
CONCURRENT_REQUESTS_PER_DOMAIN = 4

# Failures
DOWNLOAD_TIMEOUT = 60
CRAWL_RENDER_TIMEOUT = 30
DOWNLOAD_MAXSIZE = 32 * 1024 * 1024
DOWNLOAD_WARNSIZE = 0
RETRY_HTTP_CODES = [408, 429, *range(500, 600)]
RETRY_PRIORITY_ADJUST = 0
RETRY_GIVE_UP_LOG_LEVEL = "INFO"

# Safety
DOWNLOAD_HANDLERS = {
    **dict.fromkeys(["http", "https"], "crawlproj.fetching.connections.BoundedHttpHandler"),
    **dict.fromkeys(["data", "file", "ftp", "s3"]),
}
DOWNLOAD_VERIFY_CERTIFICATES = True
REMOTE_CONTROL_ENABLED = False
TELNETCONSOLE_ENABLED = False
# Its cache makes a request connect to the very addresses that were checked for being private.
TWISTED_DNS_RESOLVER = "scrapy.resolver.CachingHostnameResolver"
CRAWL_DNS_MAX_AGE = 60

# Speed
ASYNCIO_EVENT_LOOP = "uvloop.Loop" if find_spec("uvloop") else None
CONCURRENT_ITEMS = 1
LOG_FORMATTER = "crawlproj.extensions.tuning.LogFormatter"
WARN_ON_GENERATOR_RETURN_VALUE = False

FEED_EXPORT_ENCODING = "utf-8"
