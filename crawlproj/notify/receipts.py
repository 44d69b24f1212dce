"""Notes which of a target's recipients have a message, so that another attempt goes only to the rest."""

import re
from collections.abc import Iterable
from hashlib import sha256
from typing import Any

# Apprise tells of a mail that the server took for only some of its addresses in nothing but its log.
_REFUSED_ADDRESS = re.compile(r"SMTP recipient (\S+) was refused")
_FAILED_MAIL = re.compile(r'Sending email to "(.+)" failed')


class Receipts:
    """The recipients that have a message. They are kept as hashes, as some are named by a token."""

    def __init__(self, service: Any, reached: Iterable[str]) -> None:
        self.reached = set(reached)
        self._service = service

    def attributes(self) -> dict[str, Any]:
        """What to replace in the service. Apprise keeps such notes itself, but only within one call."""
        return {"is_delivered": self._is_delivered, "mark_delivered": self._mark_delivered}

    def read_log(self, lines: Iterable[str]) -> None:
        """Takes note of what Apprise logged during a failed attempt."""

    def is_complete(self) -> bool:
        """Whether all are known to have the message, though the attempt failed."""
        return False

    def _is_delivered(self, key: object, per_message: bool = False) -> bool:
        return self._name_of(key, per_message) in self.reached

    def _mark_delivered(self, key: object, per_message: bool = False) -> None:
        self.reached.add(self._name_of(key, per_message))

    def _name_of(self, key: object, per_message: bool) -> str:
        return sha256(repr(self._service._slot(key, per_message)).encode()).hexdigest()[:32]


class MailReceipts(Receipts):
    """The addresses that have a mail. Each `to` address gets one of its own, which `cc` and `bcc` share."""

    def __init__(self, service: Any, reached: Iterable[str]) -> None:
        super().__init__(service, reached)
        self._copies: set[str] = set() if self.reached else {*service.cc, *service.bcc}

    def attributes(self) -> dict[str, Any]:
        noting = {"mark_delivered": self._mark_delivered}
        return noting | ({"targets": self._rest(), "cc": set(), "bcc": set()} if self.reached else {})

    def is_complete(self) -> bool:
        return bool(self.reached) and not self._rest()

    def read_log(self, lines: Iterable[str]) -> None:
        refused: set[str] = set()
        for line in lines:
            if address := _REFUSED_ADDRESS.match(line):
                refused.add(address[1])
            elif refused and (mail := _FAILED_MAIL.match(line)):
                self.reached |= {mail[1], *self._copies} - refused
                refused = set()

    def _rest(self) -> list[tuple[str | bool, str]]:
        """The name, or False, and the address of each recipient that lacks the mail."""
        service = self._service
        names: dict[str, str | bool] = dict.fromkeys(sorted({*service.cc, *service.bcc}), False)
        names |= {address: name for name, address in service.targets}
        return [(name, address) for address, name in names.items() if address not in self.reached]

    def _mark_delivered(self, key: object, per_message: bool = False) -> None:
        if isinstance(key, str):
            self.reached |= {key, *self._copies}
