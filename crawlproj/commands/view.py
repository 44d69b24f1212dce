"""`scrapy view`: always downloads, and never writes to the store."""

import argparse

from scrapy.commands import view
from scrapy.http import Response, TextResponse
from scrapy.utils.response import open_in_browser

from crawlproj.cli.output import tell
from crawlproj.commands import fetch


class Command(view.Command, fetch.Command):
    """Opens a URL's body in a browser."""

    def show(self, response: Response, opts: argparse.Namespace) -> None:
        if isinstance(response, TextResponse):
            open_in_browser(response)
        else:
            tell("Cannot view a response that is no text.")
