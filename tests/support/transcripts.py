"""Runs the examples of a manual page, and compares what a terminal shows with what the page shows."""

import re
import shlex
import subprocess

from tests.support import ROOT

_PROGRESS_BAR = re.compile(r"\x1b\[\?25l.*?\x1b\[\?25h\r(\x1b\[1A\x1b\[2K)*", re.S)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T][\d:.]+Z?|(?<= in )[\d.]+ s\b")
# A change to the template names whichever page answered first.
_EXAMPLE_PAGE = re.compile(r"(?<=  template  )http\S+")


def blocks(page, language, heading=""):
    """The code blocks of a page of the manual, or of one of its sections."""
    text = (ROOT / page).read_text()
    if heading:
        text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def steps(block):
    """Each command of a `console` block, with the output that is shown for it."""
    return [step.partition("\n")[::2] for step in re.split(r"(?m)^\$ ", block)[1:]]


def comparable(output):
    """Its lines without times, and without the padding that depends on a port's length."""
    text = _TIME.sub("TIME", _COLOUR.sub("", _PROGRESS_BAR.sub("", output)))
    text = _EXAMPLE_PAGE.sub("PAGE", text)
    return [re.sub(r"(?<=\S)\s+", " ", line).rstrip() for line in text.strip().splitlines()]


class Terminal:
    """`names` maps what a page says, such as an address, to what stands for it in the test."""

    def __init__(self, cli, names):
        self.cli, self.names = cli, names

    def localised(self, text):
        return re.sub("|".join(map(re.escape, self.names)), lambda match: self.names[match[0]], text)

    def play(self, block, exits=0):
        for command, shown in steps(block):
            self.check(command, shown, exits)

    def check(self, command, shown, exits=0):
        output = self._run(self.localised(command), exits)
        assert comparable(output) == comparable(self.localised(shown)), f"$ {command}\n{output}"

    def _run(self, command, exits):
        program, *arguments = shlex.split(command)
        if program in ("crawlproj", "scrapy"):
            return self.cli.on_terminal(*arguments, exits=exits)
        return subprocess.check_output(["bash", "-ec", command], cwd=self.cli.folder, text=True)
