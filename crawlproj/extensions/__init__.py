"""Parts that live as long as a crawl."""

import logging

NOTICE = 25
"""The log level of what a person at a terminal should see: more than warnings, less than Scrapy's INFO."""
logging.addLevelName(NOTICE, "NOTICE")
