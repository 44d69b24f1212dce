"""The optional packages, and the command that installs them."""

import shlex
import sys
from enum import Enum
from importlib.util import find_spec

from crawlproj.errors import CrawlError

INSTALL_CHROMIUM = shlex.join([sys.executable, "-m", "playwright", "install", "chromium"])


class Extra(Enum):
    """An extra and its requirements, as in pyproject.toml. An egg under scrapyd has no metadata to ask."""

    BROWSER = ("playwright>=1.49",)
    DASHBOARD = ("jinja2>=3.1", "starlette>=1.0", "uvicorn>=0.30")
    MCP = ("mcp>=2.4,<3",)
    POSTGRESQL = ("psycopg[binary]>=3.2",)
    XMPP = ("slixmpp>=1.17,<1.18",)

    @property
    def install_command(self) -> str:
        """A shell command that installs it in this environment, which need not be the active one.

        It names the packages. crawlproj is not on PyPI, so `crawlproj[...]` may fetch a stranger's.
        """
        if find_spec("pip"):
            return shlex.join([sys.executable, "-m", "pip", "install", *self.value])
        # The environments that uv makes have no pip.
        return shlex.join(["uv", "pip", "install", "--python", sys.executable, *self.value])


class MissingExtraError(CrawlError):
    """A feature needs an extra that is not installed."""

    def __init__(self, feature: str, extra: Extra) -> None:
        super().__init__(f"{feature} needs the {extra.name.lower()} extra: {extra.install_command}")
