"""Which of the bot's questions a message is, given what its clauses complain of and what it names."""

from collections.abc import Mapping

from bot.model.question import Kind
from bot.questions import symptoms
from bot.questions.mention import Mention
from bot.questions.tokens import Token
from bot.questions.vocabulary import COMMON, PAPERWORK, WORKLOAD_NOUNS, words

_FILLER = words("on in the why cluster please pls hey hi for pod pods release status")
_ONLY_KUBERNETES = words("pod pods pvc pvcs unschedulable failedscheduling kubectl statefulset daemonset nodepool")
_KUBERNETES = _ONLY_KUBERNETES | words("node nodes pool deployment cluster replicas persistentvolumeclaim")
_CLAIM_TROUBLE = words(
    "why pending stuck unbound bind binding bound wont not isnt cant never waiting up wrong failing failed check no"
)
_PLACES = words("node nodes pool pools nodepool nodegroup machine machines selector nodeselector placement spot")
_LACKING = words("any without none waiting room capacity full")
_STORAGE = words("pvc pvcs pv volume volumes disk disks storage storageclass claim unbound")
_COMPLAINS = words(
    "why not no never none isnt arent wont cant doesnt shouldnt unbound waiting blocked blocking problem problems "
    "issue issues trouble fails failing failed help"
)
_ASKING = words("why but how whats is are isnt arent shouldnt keeps")
_PLANS = words("we lets next tomorrow planning plan will ill going")
_OTHER_WISHES = words(
    "restart delete scale rollback drain who owns owner how slow latency logs version dashboard url password "
    "thanks thank thx done great look looks"
)
_ONE_THING = words("my our these its it this pod deployment statefulset release app job")


def kind_of(
    tokens: list[Token],
    moods: Mapping[int, symptoms.Mood],
    stated: Mapping[str, str],
    release: Mention | None,
    cluster: Mention | None,
) -> Kind | None:
    said = set(moods.values())
    rest = {token.word for token in tokens if not token.role}
    known_release, known_cluster = bool(release and release.names), bool(cluster and cluster.names)
    form = bool(stated.keys() & {"release", "pod", "claim"})
    surely_ours = form or known_release or known_cluster or rest & _ONLY_KUBERNETES
    if not surely_ours and (rest & PAPERWORK or not (rest & _KUBERNETES or _is_terse(tokens, said, release, cluster))):
        return None
    if "wrong_node" in said and (rest & _ASKING or (surely_ours and not rest & _PLANS) or not rest & (_PLANS | {"i"})):
        return "wrong_node"
    if "pvc" in said and (form or rest & _CLAIM_TROUBLE or rest <= _FILLER | WORKLOAD_NOUNS):
        return "pvc"
    if "pending" in said or ("trouble" in said and "paperwork" not in said and not rest & PAPERWORK):
        if not form and _is_cluster_wide(tokens, rest, release, known_cluster, "pending" in said):
            return "cluster"
        if "pending" in said or known_release or form or (release and cluster) or rest & {"pod", "pods"}:
            return "pending"
        return None
    if form or (known_release and rest <= _FILLER and (cluster or "why" in rest)):
        return "pending"
    specific = known_release and (known_cluster or (release and release.instance) or rest & _ONLY_KUBERNETES)
    return _by_topic(rest, said) if specific and rest & _COMPLAINS else None


def _by_topic(rest: set[str], said: set[symptoms.Mood]) -> Kind | None:
    """For wording that no rule knows. A diagnosis only reads, so it is the answer unless something else is wanted."""
    if "paperwork" in said or rest & (_OTHER_WISHES | _PLANS | PAPERWORK):
        return None
    if rest & _PLACES and not rest & _LACKING:
        return "wrong_node" if "well" not in said or rest & _ASKING else None
    if "well" in said and not rest & _ASKING:
        return None
    return "pvc" if rest & _STORAGE else "pending"


def _is_cluster_wide(
    tokens: list[Token], rest: set[str], release: Mention | None, known_cluster: bool, says_pending: bool
) -> bool:
    everything = symptoms.is_about_everything(tokens)
    if release and release.names:  # "everything is pending, even redis"
        return everything and bool(rest & {"including", "even", "e.g", "incl"})
    if release:
        return everything and release.typed.isalpha() and not rest & {"all", "no", "any"}
    general = rest & {"pods", "scheduling", "schedule"} or not says_pending
    return everything or bool(known_cluster and general and not rest & _ONE_THING)


def _is_terse(tokens: list[Token], said: set[symptoms.Mood], release: Mention | None, cluster: Mention | None) -> bool:
    """With no known name and no Kubernetes word, only "why pending" or "why is zookeeper pending" is ours."""
    if release and cluster:
        return True
    others = [token.word for token in tokens if not token.role]
    if "pvc" in said or {"my", "your", "his", "her", "i", "im", "the"} & set(others):
        return False
    return all(word in COMMON for word in others) and len(others) <= 8 and len(tokens) > 1
