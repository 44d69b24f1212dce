"""For commands such as `scrapy feeds add URL`, whose first word says what follows."""

import argparse

from crawlproj.cli.conduct import exit_with
from crawlproj.errors import UsageError
from crawlproj.text import program


class Actions:
    def __init__(self, command: str, forms: dict[str, tuple[str, tuple[str, ...]]]) -> None:
        """For each action, what it acts on (`URL`, `[URL]`, `[URL...]` or nothing), and its flags."""
        self._command = command
        self._forms = forms
        self.names = list(forms)
        self.syntax = " | ".join(f"{action} {subject}".strip() for action, (subject, _) in forms.items())

    def take_subjects(self, args: list[str], opts: argparse.Namespace) -> list[str]:
        """Empties `args`. A wrong word is not repeated, as it may hold a secret."""
        subject, allowed = self._forms[opts.action]
        flags = {flag for _, each in self._forms.values() for flag in each if getattr(opts, flag) is not None}
        if stray := sorted(flags.difference(allowed)):
            exit_with(UsageError(f"--{stray[0].replace('_', '-')} does not go with {opts.action}"))
        if unknown := [word for word in args if word.startswith("-") and word not in ("-", "--")]:
            exit_with(
                UsageError(f"there is no option {unknown[0].partition('=')[0][:30]}; --help lists them")
            )
        subjects, args[:] = [word for word in args if word != "--"], []
        if (len(subjects) > bool(subject) and "..." not in subject) or (subject.isalpha() and not subjects):
            exit_with(UsageError(f"write it as {program()} {self._command} {opts.action} {subject}".rstrip()))
        return subjects
