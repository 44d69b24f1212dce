"""Failures that are reported as one line and an exit code."""

from enum import IntEnum


class ExitCode(IntEnum):
    """The exit codes of a command that did not simply succeed."""

    FAILED = 1
    BAD_USAGE = 2
    INCOMPLETE = 3
    FINDINGS = 4


class CrawlError(Exception):
    """A failure whose message names the cause in words meant for the user."""

    exit_code = ExitCode.FAILED


class StoreError(CrawlError):
    """The store cannot be opened, read or written."""


class StoreLockedError(StoreError):
    """The wait for another process that is writing to the store was given up."""


class OutputError(CrawlError):
    """A file or a pipe cannot be written."""


class ProgramError(CrawlError):
    """The program itself went wrong."""


class UsageError(CrawlError):
    """An option or an input file is wrong."""

    exit_code = ExitCode.BAD_USAGE


class IncompleteError(CrawlError):
    """Part of the work was left for a later run."""

    exit_code = ExitCode.INCOMPLETE
