"""Writes docs/reference.md from the declarations of the commands and options. `make reference` runs it.

It reads each parser's arguments and lays them out itself, because argparse's own layout depends on the
terminal's width and on Python's version.
"""

import argparse
import pkgutil
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from enum import Enum
from importlib import import_module
from pathlib import Path

from scrapy.commands import ScrapyCommand
from scrapy.settings import Settings

from crawlproj import commands
from crawlproj.cli.base import GroupCommand
from crawlproj.common.times import DAY
from crawlproj.sites.options import OPTIONS, Job, Option, SiteOptions

PAGE = Path(__file__).with_name("reference.md")
_INTRODUCTION = """\
# Reference

This page lists every [command](#commands) and every [site option](#site-options). `make reference`
generates it from the code, so do not edit it. Exit codes and settings are in [Running it](running.md).

## Commands

Every command also takes `--help` and Scrapy's global options, such as `-s NAME=VALUE` for a setting and
`-L LEVEL` for the log. A `DURATION` is written like `90s`, `1h30m` or `7d`. `WHEN` is a duration ago, a
date, or an ISO time. A value in parentheses is the default, but for `WHEN` and `VERSION` it is an
example."""
_ABOUT_OPTIONS = """\
## Site options

Give these to `scrapy crawl site` as `-a NAME=VALUE`. The site remembers each one, except those for one
run and `max_age=0`, and an empty value clears it. `scrapy sites add` and `scrapy sites edit` take the
remembered ones. The defaults are those of a site; a watch list has `max_depth=0`.
[Crawling](crawling.md) explains how they work together."""
_SEE_OPTIONS = "see [Site options](#site-options)"


def reference() -> str:
    names = sorted(module.name for module in pkgutil.iter_modules(commands.__path__))
    found = {name: import_module(f"{commands.__name__}.{name}").Command() for name in names}
    index = [(f"[`scrapy {name}`](#scrapy-{name})", _text(each.short_desc())) for name, each in found.items()]
    parts = [_INTRODUCTION, _table(("Command", "What it does"), index)]
    for name, command in found.items():
        parts += _command(f"scrapy {name}", command)
    parts += [_ABOUT_OPTIONS, _table(("Option", "Meaning", "Default", "Notes"), _option_rows())]
    return "\n\n".join(filter(None, parts)) + "\n"


def _command(name: str, command: ScrapyCommand) -> Iterator[str]:
    command.settings = Settings()
    parser, common = (argparse.ArgumentParser(add_help=False, conflict_handler="resolve") for _ in range(2))
    command.add_options(parser)
    ScrapyCommand.add_options(command, common)
    yield f"### {name}"
    # The help of `crawl` lists the site options, which have a table of their own here.
    description = re.sub(r"Its -a options are .*\. (?=`)", "", command.long_desc())
    yield _text(description).removesuffix(".") + "."
    if isinstance(command, GroupCommand):
        for subname, subparser in command._subparsers.choices.items():
            yield from (f"#### {name} {subname}", _text(subparser.description or ""))
            yield from _arguments(f"{name} {subname}", subparser._actions)
    else:
        global_names = {action.dest for action in common._actions}
        own = [action for action in parser._actions if action.dest not in global_names]
        yield from _arguments(name, own, command.syntax())


def _arguments(name: str, actions: Iterable[argparse.Action], syntax: str = "") -> Iterator[str]:
    """A usage line, and a table of the arguments that have a description."""
    shown = [action for action in actions if action.dest != "help" and action.help != argparse.SUPPRESS]
    words = ["[options]"] * any(action.option_strings for action in shown)
    words += [_spelling(action) for action in shown if not action.option_strings]
    yield f"```text\n{' '.join([name, *([syntax] if syntax else words)])}\n```"
    rows = [(f"`{_spelling(each)}`", _meaning(each)) for each in shown if each.option_strings or each.help]
    yield _table(("Argument", "Meaning"), rows) if rows else ""


def _spelling(action: argparse.Action) -> str:
    value = str(action.metavar or "|".join(action.choices or ()) or action.dest.upper())
    forms: dict[object, str] = {0: "", "?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}
    return f"{', '.join(action.option_strings)} {forms.get(action.nargs, value)}".strip()


def _meaning(action: argparse.Action) -> str:
    meaning = (action.help or "") % vars(action)
    return _SEE_OPTIONS if OPTIONS["max_age"].help in meaning else _text(meaning)


def _option_rows() -> Iterator[Sequence[str]]:
    defaults = {each.name: each.default for kind in (Job, SiteOptions) for each in fields(kind)}
    for name, option in OPTIONS.items():
        spelling = f"`{name}={option.placeholder}`"
        yield spelling, _text(option.help), _default(defaults[name]), _notes(name, option)


def _default(value: object) -> str:
    match value:
        case Enum():
            return f"`{value.name.lower()}`"
        case int() | float() if value >= DAY:
            return f"`{value / DAY:g}d`"
        case int():
            return f"`{value:d}`"
    return ""


def _notes(name: str, option: Option) -> str:
    names_site = name in ("url", "urls")
    notes = {
        "names the site": names_site,
        "for one run": option.not_remembered and not names_site,
        "may be repeated": option.repeatable,
        "may be a watch list's column": option.per_row,
    }
    return "; ".join(note for note, applies in notes.items() if applies)


def _text(help_text: str) -> str:
    """Help as Markdown: what stands in backticks stays code, and the rest stays text."""
    return re.sub(r"(`[^`]*`)|[*<\[]", lambda match: match[1] or f"\\{match[0]}", help_text)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (headings, ["---"] * len(headings), *rows)
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
