"""What the parts of a diagnosis yield, and those results collected."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from bot.model.causes import Cause
from bot.model.diagnosis import Finding, Phrase
from bot.model.fields import Field, FieldEdit
from bot.model.node_index import NodeSet


class Note(Struct, frozen=True):
    """Something that qualifies the answer."""

    phrase: Phrase


class Decision(Struct, frozen=True):
    """A row of the report's table of checks and branches."""

    phrase: Phrase


class Gap(Struct, frozen=True):
    """A reason why no fix of this workload can be called verified."""

    phrase: Phrase


class Target(Struct, frozen=True):
    """The nodes that the pods are meant for. A later one replaces an earlier one."""

    nodes: NodeSet


Observation = Finding | Note | Decision | Gap | Target
Observations = Iterator[Observation]


class Findings(Struct, frozen=True):
    found: tuple[Finding, ...] = ()
    notes: tuple[Phrase, ...] = ()
    decisions: tuple[Phrase, ...] = ()
    gaps: tuple[Phrase, ...] = ()
    target: NodeSet = 0

    @classmethod
    def of(cls, observations: Iterable[Observation]) -> "Findings":
        every = list(observations)
        return cls(
            tuple(one for one in every if isinstance(one, Finding)),
            distinct(one.phrase for one in every if isinstance(one, Note)),
            distinct(one.phrase for one in every if isinstance(one, Decision)),
            distinct(one.phrase for one in every if isinstance(one, Gap)),
            next((one.nodes for one in reversed(every) if isinstance(one, Target)), 0),
        )

    @property
    def causes(self) -> set[Cause]:
        return {finding.cause for finding in self.found if finding.cause}

    def remarks(self) -> Observations:
        """All but the findings."""
        yield from map(Note, self.notes)
        yield from map(Decision, self.decisions)
        yield from map(Gap, self.gaps)
        if self.target:
            yield Target(self.target)

    def __iter__(self) -> Observations:
        yield from self.remarks()
        yield from self.found


def distinct(phrases: Iterable[Phrase]) -> tuple[Phrase, ...]:
    found: list[Phrase] = []
    for phrase in phrases:  # their facts cannot be hashed
        if phrase not in found:
            found.append(phrase)
    return tuple(found)


def about_a_name(finding: Finding, fields: Sequence[Field], meant: str | None) -> Finding:
    """Points a finding at the fields that hold a wrong name, and corrects them if the right name is known."""
    return replace(
        finding, at=next(iter(fields), None), edits=tuple(FieldEdit(field, meant) for field in fields if meant)
    )


def kind_of(patterns: Mapping[str, str], message: str) -> str:
    """The first kind whose pattern is in the message. The wording has a step for each kind."""
    return next((kind for kind, pattern in patterns.items() if re.search(pattern, message, re.I)), "")
