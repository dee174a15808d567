"""What else a message says once its intent is known: which evidence, which node, which people."""

import re
from typing import Literal

from bot.model.question import Inquiry, Intent, Question
from bot.questions import markup
from bot.questions.intents.classifier import trained
from bot.questions.tokens import Token, tokenise
from bot.questions.vocabulary import COMMON, words
from bot.questions.what_if import what_if

_SHOWN: dict[Literal["file", "path", "events", "classes", "nodes", "pods", "values"], str] = {  # the first that fits
    "file": r"report|export|download|attach|upload|post-?mortem|as a (?:file|document)|write-?up",
    "path": r"decision|reasoning|your work",
    "events": r"events?|messages?|errors?|logs?|failedscheduling",
    "classes": r"storage ?classes",
    "nodes": r"(?<!which )nodes?|(?:node-?)?pools?|taints?|machines?|(?:gke|aks|ip)-\S+",
    "values": r"values?|settings?|config\w*",
    "pods": r"which node|pods?|podspec|describe|spec|manifest|yaml|tolerations?|(?:node)?selector|affinity"
    r"|requests?|resources|cpu|memory|priority\w*|pvcs?|claims?|volumes?|storage",
}
_PLACE = words("node nodes pool pools nodepool nodegroup group zone az machines")
_POINTERS = words("that this those these a one any its which each every new")
_LEADS = words("not on onto in use using drain draining cordon lose losing off")
_NO_PLACE = COMMON - words("default spot general shared dedicated gpu memory cpu storage jobs main")
_NO_PLACE |= words("drain draining cordon lose losing loses empty idle fresh big free spare full availability single")
_PERSON = re.compile(r"<(?:@|!subteam\^)([UWS][A-Z0-9_]+)(?:\|[^<>]*)?>")


def has(text: str, pattern: str) -> bool:
    return bool(re.search(rf"\b(?:{pattern})\b", markup.plain(text).lower().replace("'", "")))


def shown(text: str) -> Inquiry | None:
    """None for the whole report."""
    for kind, pattern in _SHOWN.items():
        if has(text, pattern):
            return None if kind == "file" else Inquiry(kind, "".join(places(text)[:1]) if kind == "nodes" else "")
    return None


def places(text: str, taken: Question | None = None) -> list[str]:
    """The words that may name a node, a pool or a zone. Only the cluster can say which they are."""
    typed = [taken.release, taken.cluster, taken.typed_cluster, *(r.typed for r in taken.readings)] if taken else []
    names = {word for name in typed if name for word in name.lower().split()}
    tokens = tokenise(markup.plain(text))
    free = [token for token in tokens if token.word not in _NO_PLACE and token.word not in names]
    called = [token.word for token in tokens if _is_called_a_place(token, token.word in names)]
    led = [t.word for t in free if t.word[0].isalpha() and _lead(t) in _LEADS and not t.word.endswith("ly")]
    return list(dict.fromkeys(called or led[-1:]))


def _lead(token: Token) -> str:
    return next((before.word for before in token.leftwards(2) if before.word != "the"), "")


def _is_called_a_place(token: Token, is_taken: bool) -> bool:
    word = token.word
    if token.previous in ("zone", "az") and len(word) == 1:
        return True
    if word in _NO_PLACE or word.isdigit():
        return False
    if token.next in _PLACE:
        return True
    # "Node worker3" names one, and "that node safely" does not.
    follows = token.previous in ("node", "pool", "nodepool", "zone", "nodegroup") and not _is_pointed_at(token)
    return not is_taken and (follows or bool(re.fullmatch(r"[a-z][\w.]*-[\w.-]*\d[\w.-]*", word)))


def _is_pointed_at(token: Token) -> bool:
    before = token.before.previous if token.before else ""
    return before in _POINTERS or (before == "the" and token.word in trained().known)


def people(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_PERSON.findall(text)))[:10]


def inquiry(intent: Intent, text: str, named: Question) -> Inquiry | None:
    """None when the intent is of another sort, or when the text lacks what it needs."""
    if intent == "what_if":
        return Inquiry("what_if", what_if=change) if (change := what_if(text)) else None
    if intent == "why_not":
        return next((Inquiry("why_not", place) for place in places(text, named)), None)
    if intent == "fix" and has(text, "diff|patch"):
        return Inquiry("diff")
    if intent == "explain" and has(text, r"decision|decided?|reasoning|your work"):
        return Inquiry("path")
    return shown(text) if intent == "show" else None
