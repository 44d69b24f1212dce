"""`crawlproj ARGS` is `scrapy ARGS` with this project's settings, from any folder."""

import os
import sys
from importlib.metadata import version

from scrapy.cmdline import execute


def main() -> None:
    if sys.argv[1:] == ["--version"]:
        print(f"crawlproj {version('crawlproj')}")
        return
    os.environ["SCRAPY_SETTINGS_MODULE"] = "crawlproj.settings"
    sys.argv[0] = "crawlproj"
    if all(word.startswith("-") for word in sys.argv[1:]):
        print("Start with: crawlproj crawl site -a url=URL\nBelow, crawlproj takes the place of scrapy.\n")
    execute()


if __name__ == "__main__":
    main()
