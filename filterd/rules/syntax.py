"""What a rule may say. The names of the fields are the config's keys."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self, TypeVar

from filterd.addresses import Network, Party
from filterd.rules.patterns import Pattern
from filterd.schema import ONE_OR_MORE, Between, SchemaError

T = TypeVar("T")

# Something that can be true of a message, such as ("sender", "example.org").
Trait = tuple[str, object]
AnyOf = Annotated[tuple[T, ...], ONE_OR_MORE]

RequiredPoints = Annotated[float, Between(0.1, 100)]
SpamPoints = Annotated[float, Between(0.1, 10_000)]
TestPoints = dict[str, Annotated[float, Between(-1000, 1000)]]

PATTERN_CONDITIONS = ("subject", "text", "attachment_name", "attachment_type")

_NAME = re.compile(r"[A-Z0-9_]{1,40}")


class Unset(Enum):
    """For a setting that a rule leaves as it is, where null means "never"."""

    UNSET = "unset"


@dataclass(frozen=True)
class TestName:
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        if not _NAME.fullmatch(text.upper()):
            raise ValueError(f"{text!r} must be at most 40 letters, digits and underscores")
        return cls(text.upper())


@dataclass(frozen=True)
class Conditions:
    """All that are given must hold. Of a list, one is enough, except in `all_tests`."""

    takes_no_blank: ClassVar[bool] = True  # as a condition that is half written would always hold

    # The most selective come first, as a rule is looked up by its first condition.
    link_domain: AnyOf[Party] = ()
    sender: AnyOf[Party] = ()
    envelope_sender: AnyOf[Party] = ()
    subject: AnyOf[Pattern] = ()
    text: AnyOf[Pattern] = ()
    attachment_name: AnyOf[Pattern] = ()
    attachment_type: AnyOf[Pattern] = ()
    header: dict[str, AnyOf[Pattern]] = field(default_factory=dict, hash=False)
    client: AnyOf[Network] = ()
    recipient: AnyOf[Party] = ()
    test: AnyOf[TestName] = ()
    all_tests: AnyOf[TestName] = ()
    direction: Literal["incoming", "outgoing"] | None = None
    verified: Literal[True, False, "any"] | None = None
    points_from: float | None = None
    points_below: float | None = None

    @cached_property
    def clauses(self) -> tuple[frozenset[Trait], ...]:
        """A message must have one trait of each."""
        return tuple(filter(None, map(frozenset, self._alternatives())))

    def hold_for(self, traits: set[Trait], points: float) -> bool:
        return (
            not any(map(traits.isdisjoint, self.clauses))
            and (self.points_from is None or points >= self.points_from)
            and (self.points_below is None or points < self.points_below)
        )

    def _alternatives(self) -> Iterator[Sequence[Trait]]:
        for kind in ("link_domain", "sender", "envelope_sender"):
            yield [(kind, it.name) for it in getattr(self, kind)]
        for kind in PATTERN_CONDITIONS:
            yield [(kind, it.text) for it in getattr(self, kind)]
        for name, patterns in self.header.items():
            yield [(f"header {name.lower()}", it.text) for it in patterns]
        yield [("client", it.addresses) for it in self.client]
        yield [("recipient", it.name) for it in self.recipient]
        yield [("test", it.name) for it in self.test]
        yield from ([("test", it.name)] for it in self.all_tests)
        yield [("direction", self.direction)] if self.direction else []
        yield [("verified", self.verified)] if isinstance(self.verified, bool) else []


@dataclass(frozen=True)
class RuleActions:
    subject_prefix: str | Unset | None = Unset.UNSET
    quarantine_points: SpamPoints | Unset | None = Unset.UNSET
    reject_points: SpamPoints | Unset | None = Unset.UNSET
    outgoing: Literal["pass", "filter"] | Unset = Unset.UNSET


@dataclass(frozen=True)
class Rule:
    takes_no_blank: ClassVar[bool] = True

    name: TestName
    when: Conditions = field(default_factory=Conditions)
    unless: AnyOf[Conditions] = ()
    description: str | None = None
    points: Annotated[float, Between(-100, 100)] | None = None
    verdict: Literal["allow", "block"] | None = None
    test_points: TestPoints = field(default_factory=dict, hash=False)
    required_points: RequiredPoints | None = None
    actions: RuleActions = field(default_factory=RuleActions)

    @cached_property
    def settings(self) -> dict[str, object]:
        """What only the first rule that says it decides."""
        given = {key: it for key in ("verdict", "required_points") if (it := getattr(self, key))}
        return given | {key: it for key, it in vars(self.actions).items() if it is not Unset.UNSET}

    @property
    def conditions(self) -> tuple[Conditions, ...]:
        return (self.when, *self.unless)

    def fires_for(self, traits: set[Trait], points: float) -> bool:
        return self.when.hold_for(traits, points) and not any(
            it.hold_for(traits, points) for it in self.unless
        )


def check_prefix(prefix: object) -> None:
    is_plain = isinstance(prefix, str) and prefix.isascii() and prefix.isprintable()
    if isinstance(prefix, str) and not (is_plain and prefix.strip()):
        raise SchemaError(f"actions.subject_prefix must be printable ASCII, not {prefix!r}")
