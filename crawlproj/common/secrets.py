"""References to the environment, written `${NAME}`, which stand in for secrets in what is stored."""

import os
import re
from urllib.parse import quote

_REFERENCE = re.compile(r"\$(?P<escape>\$*)\{(?P<name>[A-Za-z_][A-Za-z0-9_]*)\}")
_URL_LOGIN = re.compile(r"[\w+]+://[^/:@]*:([^/@]*)@")


class MissingSecretError(ValueError):
    """A variable or a file that should hold a secret does not."""


def has_reference(text: str) -> bool:
    return bool(_REFERENCE.search(text))


def reads_environment(text: str) -> bool:
    return any(not found["escape"] for found in _REFERENCE.finditer(text))


def is_one_reference(text: str) -> bool:
    return bool(_REFERENCE.fullmatch(text))


def escaped(text: str) -> str:
    """What `resolved` turns into this very text."""
    return _REFERENCE.sub(lambda found: "$" + found[0], text)


def resolved(text: str, *, is_url: bool = False) -> str:
    """The text with the environment's values. `$${NAME}` gives `${NAME}`. Raises MissingSecretError.

    Only what the user typed may come here: text from the web could otherwise read any variable.
    """
    login = _URL_LOGIN.match(text) if is_url else None

    def value_of(reference: re.Match[str]) -> str:
        if reference["escape"]:
            return reference[0][1:]
        # A variable that was filled from a file may end with that file's line break.
        if not (value := os.environ.get(reference["name"], "").rstrip("\r\n")):
            raise MissingSecretError(f"the environment variable {reference['name']} is not set")
        is_password = login and login.start(1) <= reference.start() < login.end(1)
        return quote(value, safe="") if is_password else value

    return _REFERENCE.sub(value_of, text)


def hidden(secret: str) -> str:
    """A secret as it may be shown: its references, and stars for all else but a word such as Bearer."""
    found = re.fullmatch(rf"(?:(?:Bearer|Basic|[Tt]oken) )?{_REFERENCE.pattern}", secret)
    return secret if found and not found["escape"] else "***"
