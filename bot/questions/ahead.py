"""Which question about capacity a message asks: a drain, a lost zone, more replicas, or room."""

import re

from msgspec.structs import replace

from bot.model.ahead import Ahead
from bot.model.question import Question
from bot.questions import details, markup
from bot.questions.numbers import in_digits
from bot.questions.what_if import requests_in

_DRAIN = (
    r"drain\w*|cordon\w*|evict\w*|evacuat\w+|maintenance|patching|decommission\w*|retir\w+|reboot\w*|restart\w*|shrink"
    r"|recycl\w+|remov\w+|delet\w+|terminat\w+|nuke|kill|bounce|roll|upgrad\w+|replac\w+|fewer"
    r"|tak\w+ .{1,80} (?:out|down)"
)
_LOSE = r"los[et]s?|losing|loss|loose|dies|died|fails?|outage|surviv\w+|(?:go|goes|went|falls?) (?:down|away)|without"


def looked_ahead(text: str, question: Question) -> Ahead:
    places = tuple(details.places(text, question))
    is_zone = details.has(text, r"zones?|az|\w+-\w+\d-?[a-f]") and not details.has(text, "nodes?|pool")
    one_node = details.has(in_digits(text), "(?:a|1|any) node") or details.has(text, "by one")
    if details.has(text, _LOSE) and not details.has(text, _DRAIN):
        return Ahead("lose", places, each="zone" if is_zone and not places else "node" if one_node else None)
    if details.has(text, _DRAIN):
        return Ahead("drain", places, each="node" if one_node else None)
    requests, rest = requests_in(markup.plain(text))
    if requests:
        return Ahead("room", places, requests)
    if details.has(text, r"replicas?|copies|scale|more pods|pods more|how many (?:\w+ )?(?:more|pods)"):
        if details.has(text, "how many (?:more )?nodes"):
            return Ahead("room", places)
        more = re.search(r"\b(\d{1,4}) (?:\S+ )?(?:more|extra|additional)\b|\bto (\d{1,4})\b", rest)
        return Ahead("replicas", places, more=int(more[1] or 0) if more else 0, total=int(more[2] or 0) if more else 0)
    return Ahead("room", places)


def subject_of(ahead: Ahead, text: str, named: Question, question: Question) -> Question:
    """The release matters for its replicas, and to say which pool "that pool" is. Else the cluster alone does."""
    is_wider = (named.cluster and not named.release) or details.has(text, "pools|(?:by|per|each) pool|cluster|anywhere")
    means_its_pool = not ahead.places and not is_wider
    if ahead.kind == "replicas" or (ahead.kind == "room" and means_its_pool):
        return question
    places = {"typed_cluster": question.typed_cluster, "cluster_candidates": question.cluster_candidates}
    return replace(Question("cluster", cluster=question.cluster), **places)
