import os

os.environ.setdefault("TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS", "")

SPIDER_MODULES = ["bookshop.spiders", "bookshop.scripted"]
COMMANDS_MODULE = "bookshop.commands"
ROBOTSTXT_OBEY = True
RETRY_TIMES = 0
LOG_LEVEL = "WARNING"
REMOTE_CONTROL_ENABLED = False
TELNETCONSOLE_ENABLED = False

ADDONS = {"crawlproj.addon.Addon": 100}
