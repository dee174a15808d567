"""Notes on where in the repo a cause and its fix stand: which other releases they reach, and at which revision."""

from collections.abc import Collection, Iterator

from bot.model.diagnosis import Diagnosis, Phrase, say
from bot.model.release import Release
from bot.sources.checkout import Checkout
from bot.sources.discovery.inventory import Found
from bot.sources.experiment import reach

MOST_LINES = 3


def notes(checkout: Checkout, release: Release, diagnosis: Diagnosis, visible: Collection[str]) -> Iterator[Phrase]:
    """Only the clusters in `visible` are named."""
    own = checkout.found(release.cluster, release.name)

    def elsewhere(others: list[Found]) -> dict[str, object]:
        clusters = sorted({other.cluster for other in others} - {release.cluster})
        return {"clusters": [name for name in clusters if name in visible], "more": not set(clusters) <= set(visible)}

    changes = next((step.changes for step in diagnosis.steps if step.changes), ())
    places = dict.fromkeys((at.file, at.line) for blame in diagnosis.causes if (at := blame.finding.location))
    changed = reach.of_edits(checkout, own, changes)
    for file, line in list(places)[:MOST_LINES]:
        edited = any(change.file == file for change in changes)
        if line and not edited and (fed := reach.of_line(checkout, own, (checkout.where(file, release), file), line)):
            yield say(
                "sources.shared", file=file, line=line, fix=changes[0].file if changes else None, **elsewhere(fed)
            )
    if changed:
        neighbours = [other.name for other in changed if other.cluster == release.cluster]
        yield say("sources.reaches", releases=neighbours, **elsewhere(changed))
    if revisions := [change.revision for change in changes if change.revision]:
        yield say("sources.pinned_fix", revision=revisions[0])
