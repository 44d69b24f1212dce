"""Scrapy's default components that have nothing to do for the `site` spider."""

from scrapy.settings import BaseSettings

# Each costs time on every page.
_IDLE_COMPONENTS = {
    "DOWNLOADER_MIDDLEWARES_BASE": [
        "scrapy.downloadermiddlewares.offsite.OffsiteMiddleware",
        "scrapy.downloadermiddlewares.redirect.MetaRefreshMiddleware",
    ],
    "SPIDER_MIDDLEWARES_BASE": [
        "scrapy.spidermiddlewares.start.StartSpiderMiddleware",
        "scrapy.spidermiddlewares.httperror.HttpErrorMiddleware",
        "scrapy.spidermiddlewares.urllength.UrlLengthMiddleware",
        "scrapy.spidermiddlewares.depth.DepthMiddleware",
        "scrapy.spidermiddlewares.metacopy.MetaCopyDetectionMiddleware",
    ],
}
# Switched off, these still cost a fifth of a second to import.
_SERVERS = {
    "REMOTE_CONTROL_ENABLED": "scrapy.extensions.remote_control.RemoteControl",
    "TELNETCONSOLE_ENABLED": "scrapy.extensions.telnet.TelnetConsole",
}


def drop_idle_components(settings: BaseSettings) -> None:
    """They leave the base lists, so a user who names one in the settings still gets it."""
    for group, idle in _IDLE_COMPONENTS.items():
        for path in idle:
            settings[group].pop(path, None)
    for switch, path in _SERVERS.items():
        if not settings.getbool(switch):
            settings["EXTENSIONS_BASE"].pop(path, None)
