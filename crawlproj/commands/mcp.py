"""`scrapy mcp`: offers the store to an assistant."""

import argparse

from crawlproj.cli.base import PlainCommand
from crawlproj.common.extras import Extra, MissingExtraError


class Command(PlainCommand):
    """Let an assistant search and read the store. It speaks MCP on standard input and output."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        """It has none of its own."""

    def work(self, opts: argparse.Namespace) -> None:
        try:
            from crawlproj.mcp_server import serve
        except ImportError:
            raise MissingExtraError("the MCP server", Extra.MCP) from None
        # A wrong location fails at the start, where the assistant's settings show it.
        with self.looking():
            pass
        serve(self.location)
