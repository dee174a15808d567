"""The pool in an owner's reply: "use analytics", "it should go on the db-main pool". A doubt is no answer."""

import re

from bot.questions import markup
from bot.questions.vocabulary import COMMON

_DOUBT = re.compile(r"\?|(?<![\w-])(?:not|dont|never|isnt|shouldnt|cant|wont|maybe|or|if|whether)(?![\w-])")
_STATES = {"full", "empty", "gone", "missing", "cordoned", "tainted", "busy", "deleted", "back", "scaling", "unhealthy"}
_POOL = r"(?:node[- ]?pool|node[- ]?group|pool|nodes)"
_LEAD = (
    r"(?:(?:[\w-]+ ){0,4}?(?:(?P<said>pool(?: is| should be|:))|use|its|it is|thats|answer is|should be(?: on| in)?"
    r"|meant for|go with|(?:go|goes|run|runs|belongs?|live|lives|be) (?:on|in|to)"
    r"|(?:put|move|run|schedule) [\w-]+ (?:on|in|to|onto)) )?"
)
_ANSWER = re.compile(
    rf"{_LEAD}(?:the |our )?(?P<before>{_POOL} )?(?:[\w./-]+(?:=|: ))?(?P<name>[a-z0-9][\w.-]*)(?P<after> {_POOL})?"
    r"(?: (?:please|instead|now|for (?:now|it|this|that)|is (?:right|correct|the (?:right |correct )?(?:one|pool))))?"
)


def named_pool(text: str, pools: tuple[str, ...]) -> str | None:
    """One of `pools`, or any name that is called a pool."""
    said = " ".join(markup.plain(text).lower().replace("'", "").split())
    if len(said) > 300 or _DOUBT.search(said):
        return None
    offered = {re.split(r"[=:] ?", pool)[-1].lower(): pool for pool in pools}
    found = set()
    for clause in re.split(r"[,;!—]|\. | - ", said):
        if match := _ANSWER.fullmatch(clause.strip(" .:")):
            name = match["name"]
            if name in offered:
                found.add(offered[name])
            elif (match["said"] or match["before"] or match["after"]) and name not in COMMON | _STATES:
                found.add(name)
    return found.pop() if len(found) == 1 else None
