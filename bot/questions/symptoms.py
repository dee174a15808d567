"""What each clause says is the matter, if anything."""

import re
from typing import Literal

from bot.questions import markup
from bot.questions.tokens import Token, clauses, tokenise
from bot.questions.vocabulary import PAPERWORK, WORKLOAD_NOUNS

# "trouble" is a complaint that names no symptom; "paperwork" is pending, but not in Kubernetes.
Mood = Literal["wrong_node", "pvc", "pending", "trouble", "well", "paperwork", ""]
COMPLAINTS = ("wrong_node", "pvc", "pending", "trouble")

_NOT = (
    r"(?:not|isnt|arent|wont|cant|cannot|doesnt|dont|didnt|never|hasnt|havent|couldnt|wouldnt|unable|fail\w*|refus\w*)"
)
_PLACE = r"(?:(?:node-?)?(?:pools?|groups?)|nodes?|machines?|hosts?|zones?|compute-?class|class|instances?|place)"
_GAP = r"(?: \S+){0,3}?"
_OVER = re.compile(
    rf"\b(?:no longer|not|isnt|arent)(?: stuck)?(?: in)? pending\b(?: anymore)?|\bpending any ?more\b"
    rf"|\bno(?: more)? pending pods(?: \S+){{0,3}} (?:now|any ?more)\b|\b(?:runbook|guide|docs?|alert) for pending\b"
    rf"|\b(?:nothing|none)(?: is)? pending (?:now|any ?more)|\bno longer{_GAP} wrong \S+"
)
_WRONG_NODE = re.compile(
    rf"\b(?:wrong|incorrect|unexpected|different|another)(?:-|(?: (?!with|on|in)\S+){{0,2}}? ){_PLACE}\b"
    rf"|\b(?:placement|{_PLACE}) (?:is|are|looks|seems) (?:wrong|off|incorrect)\b|\bwrong placement\b"
    rf"|\bmis-?(?:placed|scheduled)\b|\bwrong_node\b"
    rf"|\b(?:ignor\w+|{_NOT} (?:respect|honou?r|follow|us|obey)\w*){_GAP} (?:node-?)?(?:selector|affinity)"
    rf"|\b(?:node-?)?(?:selector|affinity){_GAP} (?:ignored|{_NOT} (?:\w+ )?(?:respected|honou?red|applied|working))"
    rf"|\b(?:node-?)?(?:selector|affinity)(?: \S+){{0,4}} (?:no effect|nothing)\b"
    rf"|\b(?:on|onto|in|to){_GAP} {_PLACE}{_GAP} (?:instead of|rather than|not (?:on |in )?(?:the|its|their))\b"
    rf"|\b(?:instead of|rather than){_GAP} {_PLACE}\b"
)
# These mean the wrong node only when nothing says Pending.
_ELSEWHERE = re.compile(
    rf"\b(?:land\w*|end\w* up|running|runs|scheduled|scheduling|placed|sitting|going|went|moved|drift\w*|migrated) "
    rf"(?:on|onto|in|to){_GAP} "
    rf"(?:{_PLACE}|spot|preemptibles?|default|(?:gke|aks|ip)-\S+)\b|\b(?:is|are) on the{_GAP} {_PLACE}\b"
    rf"|\b{_NOT}{_GAP} (?:on|in|using) (?:its|their|the|our){_GAP} {_PLACE}\b"
    rf"|\b(?:should|supposed to|meant to|ought to) (?:be|run|land){_GAP} (?:on|in){_GAP} {_PLACE}\b"
    rf"|\b(?:outside(?: of)?|off|not|isnt) (?:its|their|the)(?: \S+)? {_PLACE}\b|\bshar(?:es|ing) (?:a |the )?nodes?\b"
    rf"|\b(?:should|supposed to|meant to) (?:have|use|get) (?:its|their|the|a){_GAP} {_PLACE}\b"
    rf"|\bwhy{_GAP} on the{_GAP} {_PLACE}\b"
)
_CLAIM = re.compile(r"\b(?:pvcs?|persistent ?volume ?claims?|(?:volume|storage) claims?)\b")
_VOLUME = re.compile(
    rf"\b(?:volumes?|pvs?|disks?|storage|claims?)(?: (?:for|of) \S+)?(?: (?:is|are|still|stuck|in|stays|being|{_NOT}))*"
    rf" (?:pending|unbound|bind\w*|bound|provision\w*|stuck)\b|\b(?:unbound|pending) (?:volume|claim|disk)"
    rf"|\b{_NOT}{_GAP} (?:bind|binding|bound)\b|\bwaitforfirstconsumer\b|\bprovisioningfailed\b"
)
_PENDING = re.compile(
    rf"\b(?:pending|unschedul\w+|failed ?scheduling|containercreating|imagepullbackoff|errimagepull|schedulinggated)\b"
    rf"|\b(?:{_NOT}|nothing|no|none|stopped){_GAP} (?:re)?schedul(?:e|es|ed|ing)\b"
    rf"|\bscheduling (?:problem|issue|fail|error|is (?:broken|stuck))"
    rf"|\bscheduler(?: \w+)? (?:down|stuck|broken|dead)"
    rf"|\b(?:block|keep|prevent|stop)\w*{_GAP} from(?: being| getting)? (?:schedul|start)\w+|\bnon-ready state\b"
    rf"|\b(?:{_NOT}{_GAP} (?:get|got|find|found|getting|finding|assigned)|waiting (?:for|on)) (?:a |any )?nodes?\b"
    rf"|\b{_NOT}{_GAP} (?:place|placed|admitted|fit|fitting)\b"
    rf"|\binsufficient (?:cpu|memory|\S*gpu)|\buntolerated taint|\btoo many pods\b|\bdidnt match pod|\bno nodes? for\b"
    rf"|\bnodes (?:are )?available\b|\bkubepodnotready\b"
)
_TROUBLE = re.compile(
    rf"\b(?:wrong|up|going on|happening|happened|the matter|the deal) (?:with|on|in|to)\b"
    rf"|\b(?:stuck|hanging|broken|diagnose|debug|investigate|troubleshoot)\b|\b(?:is|are) down\b|\bwhy\b.*\bdown\b"
    rf"|\b(?:{_NOT}|nothing){_GAP} (?:start\w*|com\w+ up|running|run|ready|up|created|roll\w* out|launch\w*)\b"
    rf"|^(?:(?:please|pls|can you|could you) )*(?:check|look at|look into|status(?: of)?)\b|\b(?:no|zero) pods\b"
    r"|^(?:is|are)(?: \S+){1,5} (?:healthy|ok|okay|out of capacity|full)$"
)
_ASKS = re.compile(r"\?|\b(?:why|any ?one know|any idea)\b|^\s*release:", re.I | re.M)
_HISTORY = re.compile(
    r"\b(?:was|were) (?:stuck )?(?:in )?pending\b(?: (?!pending)\S+){0,12} "
    r"(?:(?:fine|ok|running|up|fixed) now|resolved)$"
    r"|\b(?:fixed|merged the fix|resolved)\b(?: \S+){0,8} pending(?: \S+){0,6} thanks\b"
)
_GUESS = re.compile(r"(?:did (?:i|we)|maybe|perhaps|is it|could it be|probably|because)\b(?!.*pending).*\bwrong\b")
_WELL = re.compile(r"\b(?:fine|ok|okay|healthy|works|working|running|good|happy|recovered|completed|bound)\b")
_WAITS_FOR = PAPERWORK | {"legal", "confirmation", "merge", "sign", "further", "your", "his", "her", "their"}
_CHORES = {"upgrade", "migration", "sync", "apply", "plan", "bump", "change", "merge", "build", "pipeline", "cleanup"}
_QUANTITIES = {"cpu", "memory", "mem", "resource", "resources", "gpu", "storage"}
_EVERYTHING = re.compile(
    r"\b(?:everything|everywhere|nothing|anything|overview|cluster-?wide|cluster wide|(?:whole|entire|half the) cluster"
    r"|across the (?:board|cluster)"
    r"|(?:all|any|many|lots of|a lot of|loads of|tons of|bunch of|several|multiple|no|which|what|every|dozens of|\d+)"
    r"(?: (?:the|of|our|new|pending|unschedulable|unrelated|random|different|other))*"
    r" (?:pods?|workloads?|deploys?|deployments?|jobs?|apps?|things|stuff)"
    r"|whats?(?: is| else| all| are)*(?: still| currently| stuck)* (?:pending|unschedulable|stuck)|scheduler)\b"
)


def moods(tokens: list[Token], releases: frozenset[str]) -> dict[int, Mood]:
    paperwork = {token.clause for token in tokens if token.word == "pending" and _is_paperwork(token, releases)}
    found = {number: "paperwork" if number in paperwork else _mood(text) for number, text in clauses(tokens).items()}
    said = " , ".join(clauses(tokens).values())
    if _HISTORY.search(said) and not re.search(r"\b(?:why|still|again|wrong|instead)\b", said):
        return dict.fromkeys(found, "well")
    if not re.search(r"\b(?:pending|unschedulable|failedscheduling|available)\b", _OVER.sub("", said)):
        for number, text in clauses(tokens).items():
            if (
                _ELSEWHERE.search(text)
                and found[number] != "pending"
                and not re.search(r"\b(?:right|correct)\b.*\bnow\b|\bnow\b.*\bright\b", text)
            ):
                found[number] = "wrong_node"
    elif "pending" in found.values():  # "it is pending, did I pick the wrong pool?"
        found |= {number: "" for number, text in clauses(tokens).items() if found[number] and _GUESS.match(text)}
    return found


def may_be_question(text: str) -> bool:
    """Whether a message that does not address the bot asks about one of the symptoms. It needs no catalogue."""
    if len(text) > markup.MAX_LENGTH or not _ASKS.search(text):
        return False
    return bool({"wrong_node", "pvc", "pending"} & set(map(_mood, clauses(tokenise(markup.plain(text))).values())))


def is_aside(text: str) -> bool:
    """Whether these words name a release only to say that it is well, or is not the one that is meant."""
    said = " ".join(clauses(tokenise(text)).values())
    if _mood(said) in COMPLAINTS and not re.search(
        r"\b(?:because|since|after|like|unlike|not (?:asking|about))\b", said
    ):
        return False
    return _mood(said) == "well" or bool(
        re.search(r"\b(?:not|because|since|after|like|unlike|from|meant|says)\b", said)
    )


def is_about_everything(tokens: list[Token]) -> bool:
    return any(_EVERYTHING.search(text) for text in clauses(tokens).values())


def _mood(text: str) -> Mood:
    text, over = _OVER.subn("", text)
    if _WRONG_NODE.search(text):
        return "wrong_node"
    text = re.sub(r"\b(?:has no|without(?: a)?|uses no|not the) (?:pvcs?|volumes?)\b", "", text)
    quotes_scheduler = "pod has unbound" in text or "volume node affinity" in text
    complains = _PENDING.search(text) or _TROUBLE.search(text) or not _WELL.search(text)
    if not quotes_scheduler and ((_CLAIM.search(text) and complains) or _VOLUME.search(text)):
        return "pvc"
    if quotes_scheduler or _PENDING.search(text):
        return "pending"
    if _TROUBLE.search(text):
        return "trouble"
    return "well" if over or _WELL.search(text) else ""


def _is_paperwork(pending: Token, releases: frozenset[str]) -> bool:
    """Whether this "pending" is said of a pull request, a ticket or the like."""
    if pending.next in _WAITS_FOR | _CHORES and pending.next not in releases:
        return True
    if next((t.word for t in pending.leftwards(4) if t.word not in ("is", "are", "was", "still")), "") in _CHORES:
        return True
    for token in pending.leftwards():
        if token.word in releases:
            if token.previous not in ("for", "to", "on", "about", "of") and not _owned(token):
                return False
        elif token.word in PAPERWORK and token.previous not in _QUANTITIES:
            return not any(later.word in WORKLOAD_NOUNS - {"claim"} for later in pending.rightwards(2))
        elif token.word in ("pod", "pods", "pvc", "pvcs", "replicas", "everything"):
            return False
    return False


def _owned(token: Token) -> bool:
    """In "my expense reports", the last word is not the release of that name."""
    return token.previous in PAPERWORK - {"pr", "mr"}
