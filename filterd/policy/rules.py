"""Running the rules for one recipient, from the top down."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from filterd.rules.syntax import Rule, Trait
from filterd.verdict import Reason


class Tally:
    """A message's reasons while rules add to them, with the points that the operator has set."""

    def __init__(self, reasons: Iterable[Reason], test_points: dict[str, float]) -> None:
        self.reasons, self.test_points = list(reasons), test_points
        self.override({})

    @property
    def points(self) -> float:
        return sum(reason.points for reason in self.reasons)

    def add(self, reason: Reason) -> None:
        self.reasons.append(self._overridden(reason))

    def remove(self, *names: str) -> None:
        self.reasons = [reason for reason in self.reasons if reason.name not in names]

    def override(self, test_points: dict[str, float]) -> None:
        self.test_points = self.test_points | {it.upper(): to for it, to in test_points.items()}
        if self.test_points:
            self.reasons = list(map(self._overridden, self.reasons))

    def _overridden(self, reason: Reason) -> Reason:
        points = self.test_points.get(reason.name)
        return reason if points is None else reason._replace(points=points)


class RuleIndex:
    """By the traits of each rule's first condition, so a rule costs nothing until that holds."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._always = [number for number, rule in enumerate(rules) if not rule.when.clauses]
        self._by_trait: defaultdict[Trait, list[int]] = defaultdict(list)
        for number, rule in enumerate(rules):
            for trait in next(iter(rule.when.clauses), ()):
                self._by_trait[trait].append(number)

    def firing(self, traits: set[Trait], tally: Tally) -> Iterator[Rule]:
        """Each sees what the caller has made of the tally for those before it."""
        waiting, latest, seen = list(self._always), -1, set[Trait]()
        traits |= {("test", reason.name) for reason in tally.reasons}
        while True:
            for trait in traits - seen:
                for number in self._by_trait.get(trait, ()):
                    heapq.heappush(waiting, number)
            seen, points = set(traits), tally.points
            while waiting and (
                waiting[0] <= latest or not self._rules[waiting[0]].fires_for(traits, points)
            ):
                latest = max(latest, heapq.heappop(waiting))
            if not waiting:
                return
            yield (rule := self._rules[latest := heapq.heappop(waiting)])
            traits |= {("test", it) for it in (rule.name.name, *(r.name for r in tally.reasons))}
