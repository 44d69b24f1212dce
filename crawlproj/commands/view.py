"""`scrapy view`: always downloads, and never writes to the store."""

from scrapy.commands import view

from crawlproj.commands import fetch


class Command(view.Command, fetch.Command):
    pass
