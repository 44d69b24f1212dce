"""Notices the failures that Scrapy only logs: of an export, a signal handler or a closing pipeline."""

import logging

_LOGGERS = ("scrapy.core.engine", "scrapy.extensions.feedexport", "scrapy.utils.signal")


class LoggedErrors(logging.Handler):
    """A log handler that notes such a failure. After one, nobody knows which items have arrived."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.happened = False

    def watch(self) -> None:
        for name in _LOGGERS:
            logging.getLogger(name).addHandler(self)

    def stop_watching(self) -> None:
        for name in _LOGGERS:
            logging.getLogger(name).removeHandler(self)
            # A project that silences these may have had any failure.
            self.happened |= not logging.getLogger(name).isEnabledFor(logging.ERROR)

    def emit(self, record: logging.LogRecord) -> None:
        self.happened = True
