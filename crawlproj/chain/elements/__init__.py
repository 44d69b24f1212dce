"""The built-in elements. `scrapy launch --list` prints their docstrings."""
