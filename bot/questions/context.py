"""A question that leans on an earlier one: "and redis?", "what about on central?"."""

from msgspec.structs import replace

from bot.model.question import Catalogue, Question, Reading
from bot.questions import markup
from bot.questions.clusters import Clusters
from bot.questions.parse import parse
from bot.questions.releases import Releases
from bot.questions.vocabulary import words

_SMALL_WORDS = words(
    """on in for the cluster release pods pod it its this is mean meant i and what how about same thing try check too
    also"""
)


def names_only(text: str, catalogue: Catalogue, earlier: Question) -> Question | None:
    """The release, the cluster or both, when the text is nothing but their names. An unknown one is kept as typed."""
    said = markup.plain(text).lower().replace("'", "").strip(" ?!.,:").split()
    if not 0 < len(said) <= 8:
        return None
    clusters = Clusters(catalogue)
    at = next((index for index, word in enumerate(said) if word in ("on", "in")), len(said))
    release, cluster = (" ".join(w for w in part if w not in _SMALL_WORDS) for part in (said[:at], said[at:]))
    if not cluster and release not in catalogue.all_releases and clusters.resolve(release):
        release, cluster = "", release
    if not release and not cluster:
        return None
    stated = [("release", release.replace(" ", "-")), ("cluster", cluster.replace(" ", "-"))]
    found = parse("\n".join(f"{key}: {value}" for key, value in stated if value), catalogue, earlier.cluster)
    if (release and not has_release(found)) or (cluster and not has_cluster(found)):
        return None
    return replace(found, question=None)


def resolved_again(question: Question, catalogue: Catalogue) -> Question:
    """A release that was ambiguous or unknown may not be so once the cluster is known."""
    if question.release or question.cluster_only or not question.typed_release:
        return question
    if not question.cluster or question.cluster not in catalogue.releases:
        return question
    releases = Releases(catalogue.releases[question.cluster], catalogue.all_releases)
    found = releases.resolve(question.typed_release.replace(" ", "-"))
    if not found.name:
        return replace(question, release_candidates=found.names)
    readings = (*question.readings, Reading("release", question.typed_release, found.name))
    return replace(question, release=found.name, typed_release=None, release_candidates=(), readings=readings)


def on_its_only_cluster(question: Question, catalogue: Catalogue) -> Question:
    """A question that names no cluster is about the only one that there is, or that has its release."""
    if has_cluster(question):
        return question
    names = set(filter(None, [question.release, *question.release_candidates]))
    homes = [cluster for cluster, its in catalogue.releases.items() if names.intersection(its)]
    homes = homes or list(catalogue.releases)
    return resolved_again(replace(question, cluster=homes[0]), catalogue) if len(homes) == 1 else question


def has_release(question: Question) -> bool:
    return bool(question.release or question.typed_release or question.release_candidates)


def has_cluster(question: Question) -> bool:
    return bool(question.cluster or question.typed_cluster or question.cluster_candidates)


def is_known(question: Question) -> bool:
    """Whether every name in it is, or could be, one from the catalogue."""
    release = question.release or question.release_candidates or not question.typed_release
    return bool(release and (question.cluster or question.cluster_candidates or not question.typed_cluster))


def inherit(new: Question, earlier: Question) -> Question:
    """Fills what `new` leaves out. A pod, a namespace or an owner's pool does not follow to another subject."""
    if not has_cluster(new):
        new = replace(
            new,
            cluster=earlier.cluster,
            typed_cluster=earlier.typed_cluster,
            cluster_candidates=earlier.cluster_candidates,
        )
    if new.question == "cluster":
        return new
    if has_release(new) and (new.release is None or new.release != earlier.release):
        was_open = earlier.release is None and earlier.question != "cluster"
        return replace(
            new,
            question=new.question or (earlier.question if was_open else None) or "pending",
            namespace=new.namespace or (earlier.namespace if was_open else None),
        )
    same_place = earlier.cluster in (None, new.cluster)
    return replace(
        new,
        question=earlier.question if earlier.question == "cluster" else new.question or earlier.question or "pending",
        release=earlier.release,
        typed_release=earlier.typed_release,
        release_candidates=earlier.release_candidates,
        cluster_only=earlier.cluster_only,
        namespace=new.namespace or (earlier.namespace if same_place else None),
        pod=new.pod or (earlier.pod if same_place else None),
        claim=new.claim or (earlier.claim if same_place else None),
        pool=earlier.pool if same_place else None,
    )
