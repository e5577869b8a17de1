"""Who sends the most, counted in bounded memory."""

import heapq
from collections.abc import Callable
from typing import Any

from filterd.web.report.text import shown_address

_MOST_REMEMBERED = 100_000
_SHOWN = 8


class Senders:
    def __init__(self, most_remembered: int = _MOST_REMEMBERED) -> None:
        self._most_remembered = most_remembered
        self._counts: dict[str, tuple[int, int]] = {}  # ham, spam
        self._has_forgotten = False

    def add(self, address: str, is_spam: bool) -> None:
        if not (address := shown_address(address)):
            return
        ham, spam = self._counts.get(address, (0, 0))
        self._counts[address] = (ham + (not is_spam), spam + is_spam)
        if len(self._counts) > self._most_remembered:  # most spam addresses are used once
            ranked = sorted(self._counts, key=lambda address: sum(self._counts[address]))
            self._counts = {kept: self._counts[kept] for kept in ranked[len(ranked) // 2 :]}
            self._has_forgotten = True

    def data(self) -> dict[str, Any]:
        return {
            "spam": self._top(lambda ham, spam: spam),
            "ham": self._top(lambda ham, spam: ham),
            "mixed": self._top(lambda ham, spam: spam if ham >= spam else 0),
            "approximate": self._has_forgotten,
        }

    def _top(self, rank: Callable[[int, int], int]) -> list[dict[str, Any]]:
        top = heapq.nlargest(_SHOWN, self._counts.items(), key=lambda item: rank(*item[1]))
        return [
            {"address": address, "ham": ham, "spam": spam}
            for address, (ham, spam) in top
            if rank(ham, spam)
        ]
