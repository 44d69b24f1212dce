"""`crawlproj ARGS` is `scrapy ARGS` with this project's settings, from any folder."""

import gc
import os
import sys
from importlib import import_module
from pkgutil import iter_modules

from crawlproj import __version__, commands


def main() -> None:
    if sys.argv[1:] == ["--version"]:
        print(f"crawlproj {__version__}")
        return
    os.environ["SCRAPY_SETTINGS_MODULE"] = "crawlproj.settings"
    sys.argv[0] = "crawlproj"
    if all(word.startswith("-") for word in sys.argv[1:]):
        print("Start with: crawlproj crawl site -a url=URL\nBelow, crawlproj takes the place of scrapy.\n")
    # Imports make many objects and no garbage.
    gc.disable()
    from scrapy import cmdline

    from crawlproj.extensions.tuning import tune_garbage_collector

    # The settings come first, as they keep tldextract off the network.
    import_module(os.environ["SCRAPY_SETTINGS_MODULE"])
    if sys.argv[1:] and any(module.name == sys.argv[1] for module in iter_modules(commands.__path__)):
        # Scrapy would import every command that there is, with all that they need.
        found = cmdline._get_commands_from_module(f"{commands.__name__}.{sys.argv[1]}", inproject=True)
        cmdline._get_commands_dict = lambda settings, inproject: found
    tune_garbage_collector()
    gc.enable()
    cmdline.execute()


if __name__ == "__main__":
    main()
