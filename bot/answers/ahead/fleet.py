"""What is stuck on every cluster, grouped by cause, the worst first."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from bot.answers import whole_cluster
from bot.answers.investigation import Investigation
from bot.diagnosis.diagnose import diagnose
from bot.model.ahead import Fleet, Stuck, Survey, Trouble
from bot.model.report import Detail
from bot.report.markdown import columns
from bot.report.wording import Worded, Wording, wording

STUCK = ("pending", "pvc_pending", "not_created")
MOST_CAUSES, MOST_CLUSTERS, MOST_NAMES = 40, 4, 12  # in the sentences; the table has all
MOST_CHARACTERS = 5000  # about what Slack shows of them


def survey(found: Investigation) -> Survey:
    cluster, words = found.question.cluster or "", wording(found.config.report.templates)
    if found.snapshot is None:
        return Survey(cluster, unread=found.unreachable)
    scope = found.scope()
    troubled, stuck = whole_cluster.troubled(scope), []
    for workload in troubled[: whole_cluster.MOST_WORKLOADS]:
        one = diagnose(scope.of(workload))
        if (state := one.state).state in STUCK:
            root = next(iter(one.findings.found), None)
            cause, summary = str((root and root.cause) or ""), words.sentence(root.phrase) if root else ""
            stuck.append(Stuck(cluster, state.namespace, state.name, state.ready, state.desired, cause, summary))
    return Survey(cluster, tuple(stuck), max(len(troubled) - whole_cluster.MOST_WORKLOADS, 0))


def gathered(surveys: Sequence[Survey]) -> Fleet:
    by_cause = defaultdict(list)
    for stuck in sorted((s for one in surveys for s in one.stuck), key=lambda s: (s.ready > 0, s.cluster, s.workload)):
        by_cause[stuck.cause].append(stuck)
    causes = [Trouble(cause, sum(not s.ready for s in own), tuple(own)) for cause, own in by_cause.items()]
    return Fleet(
        tuple(sorted(causes, key=lambda it: (not it.cause, -it.down, -len(it.workloads), it.cause))),
        tuple(one.cluster for one in surveys if not (one.stuck or one.unread or one.unexamined)),
        {one.cluster: one.unread for one in surveys if one.unread},
        {one.cluster: one.unexamined for one in surveys if one.unexamined},
    )


def in_words(words: Wording, fleet: Fleet) -> Detail:
    every = [stuck for trouble in fleet.causes for stuck in trouble.workloads]
    clusters = len({stuck.cluster for stuck in every})
    lines = [words("ahead.fleet", stuck=len(every), clusters=clusters, fleet=fleet)]
    for why in list(dict.fromkeys(fleet.unread.values()))[:MOST_CLUSTERS]:
        lines.append(
            words("ahead.unread", clusters=[name for name, own in fleet.unread.items() if own == why], why=why)
        )
    lines += [words("ahead.unexamined", cluster=cluster, count=count) for cluster, count in fleet.unexamined.items()]
    lines += [words("ahead.cause", it=it, places=list(_places(words, it))) for it in fleet.causes[:MOST_CAUSES]]
    counts = [Counter(stuck.cluster for stuck in it.workloads) for it in fleet.causes]
    is_cut = len(counts) > MOST_CAUSES or any(len(c) > MOST_CLUSTERS or max(c.values()) > MOST_NAMES for c in counts)
    is_cut = is_cut or sum(map(len, lines)) > MOST_CHARACTERS
    rows = [[s.cluster, s.namespace, s.workload, f"{s.ready}/{s.desired}", s.cause or "-"] for s in every]
    return Detail(tuple(lines), columns([["CLUSTER", "NAMESPACE", "WORKLOAD", "READY", "CAUSE"], *rows]) * is_cut)


def _places(words: Wording, trouble: Trouble) -> Iterator[Worded]:
    names = defaultdict(list)
    for stuck in trouble.workloads:
        names[stuck.cluster].append(stuck.workload.partition("/")[2])
    for cluster, own in list(names.items())[:MOST_CLUSTERS]:
        yield Worded(words("ahead.on_cluster", names=own, most=MOST_NAMES, cluster=cluster))
    if len(names) > MOST_CLUSTERS:
        yield Worded(words("ahead.more_clusters", count=len(names) - MOST_CLUSTERS))
