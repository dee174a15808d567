"""What people can ask of the bot. Each method takes the asker, and gives back nothing of a cluster closed to them.

The engine is given only the asker's clusters, so it suggests and compares with no other. A name can still turn up in
a commit message, a label or an error, so what comes back is masked as well.
"""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from msgspec import Struct, convert, to_builtins
from msgspec.structs import replace

from bot import redact
from bot.answers.investigation import Investigation
from bot.app import access
from bot.app.access import Asker
from bot.app.engine import Engine, Observation
from bot.errors import InputError
from bot.escalation.owners import Owners
from bot.model.question import Catalogue, Inquiry, Question
from bot.model.report import Detail, Report
from bot.questions.clusters import Clusters

S = TypeVar("S", bound=Struct)
T = TypeVar("T")
Later = Callable[[], Awaitable[Report]]
MASK = "[another cluster]"


class ForbiddenError(Exception):
    """The cluster is closed to the asker, or does not exist: someone who is limited is not told which."""

    def __init__(self, name: str | None, cluster: str | None) -> None:
        self.name = name  # as the question had it; None when no cluster at all is open
        self.cluster = cluster  # for the audit log only


class WithheldError(Exception):
    """The patch holds something that may not be shown, and would not apply without it."""


class Service:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._rules = engine, engine.config.slack

    def allows(self, asker: Asker, cluster: str) -> bool:
        return access.allows(self._rules, asker, cluster)

    async def require(self, asker: Asker, name: str | None) -> None:
        """Raises ForbiddenError unless `name`, whole or as typed, can mean a cluster that is open to the asker."""
        if not name or self.allows(asker, name):
            return
        everything = await self._engine.catalogue()
        meant = Clusters(everything).resolve(name)
        if name in everything.releases or not Clusters(await self.catalogue(asker)).resolve(name):
            raise ForbiddenError(name, meant[0] if len(meant) == 1 else None)

    async def catalogue(self, asker: Asker) -> Catalogue:
        return await self._engine.catalogue(self._visible(asker))

    async def answer(self, asker: Asker, question: Question) -> Report:
        report, later = await self.first_answer(asker, question)
        return await later() if later else report

    async def first_answer(self, asker: Asker, question: Question) -> tuple[Report, Later | None]:
        """With the way to get the same report again once the repo's history has been read, if there is any to read."""
        mask = await self._admit(asker, question)
        first = await _masking_errors(self._engine.first_answer(question, self._visible(asker)), mask)
        if mask and first.report.needs == "cluster" and not first.report.candidates:
            raise ForbiddenError(None, None)

        async def later() -> Report:
            return _masked(await self._engine.completed(first), mask)

        return _masked(first.report, mask), later if first.completed else None

    async def observe(self, asker: Asker, question: Question) -> Observation | None:
        mask = await self._admit(asker, question)
        seen = await _masking_errors(self._engine.observe(question, self._visible(asker)), mask)
        return seen and replace(seen, report=_masked(seen.report, mask))

    async def inquire(self, asker: Asker, question: Question, inquiry: Inquiry) -> Detail:
        mask = await self._admit(asker, question, inquiry.subject)
        if inquiry.kind == "compare":
            await self.require(asker, inquiry.subject)
        detail = await _masking_errors(self._engine.inquire(question, inquiry, self._visible(asker)), mask)
        shown = _masked(detail, mask)
        if detail.filename and redact.text(shown.code) != detail.code:
            raise WithheldError
        return shown

    async def study(self, asker: Asker, question: Question, work: Callable[[Investigation], S]) -> S | Report:
        mask = await self._admit(asker, question)
        found = await _masking_errors(self._engine.study(question, work, self._visible(asker)), mask)
        return _masked(found, mask)

    async def owners(self, asker: Asker, cluster: str, release: str | None) -> Owners:
        await self.require(asker, cluster)
        return await self._engine.owners(cluster, release)

    async def retold(self, asker: Asker, record: S, question: Question) -> S:
        """What was written about `question` for someone else, as this asker may read it."""
        return _masked(record, await self._mask(asker, question))

    def _visible(self, asker: Asker) -> Callable[[str], bool] | None:
        return partial(self.allows, asker) if access.is_limited(self._rules, asker) else None

    async def _admit(self, asker: Asker, question: Question, typed: str = "") -> Callable[[str], str] | None:
        await self.require(asker, question.cluster or question.typed_cluster)
        return await self._mask(asker, question, typed)

    async def _mask(self, asker: Asker, question: Question, typed: str = "") -> Callable[[str], str] | None:
        if not access.is_limited(self._rules, asker):
            return None
        names = (await self._engine.catalogue()).releases
        own = {question.release, question.typed_release, question.namespace, typed}
        closed = {name.lower() for name in names if not self.allows(asker, name) and name not in own}
        # An open name is matched too, so that `prod` is not masked inside `pre-prod`.
        pattern = re.compile("|".join(map(_as_a_word, sorted(names, key=len, reverse=True))), re.IGNORECASE)
        return partial(pattern.sub, lambda found: MASK if found[0].lower() in closed else found[0])


def _as_a_word(name: str) -> str:
    """A name of several parts is known inside a node's or a pool's name. A plain word such as `prod` is not."""
    edge = "[A-Za-z0-9-]" if name.isalpha() else "[A-Za-z0-9]"
    return f"(?<!{edge}){re.escape(name)}(?!{edge})"


def _masked(record: S, mask: Callable[[str], str] | None) -> S:
    return convert(redact.strings(to_builtins(record), mask), type(record)) if mask else record


async def _masking_errors(work: Awaitable[T], mask: Callable[[str], str] | None) -> T:
    try:
        return await work
    except InputError as error:
        if mask is None:
            raise
        raise InputError(mask(str(error))) from None
