"""The plain words without which nobody is paged, and nothing is acknowledged, paused, closed or stopped.

A classifier reads "keep the incident open" as `resolve`, and is sure of it. So its score never suffices: one clause
must be the request and nothing else, and no other clause may negate it, doubt it or put it off. A reason comes before a
request, but what takes it back comes after it, in words that no list can hold. So those must be known to support it.
"""

import re
from collections.abc import Callable

from bot.model.question import Intent
from bot.questions.vocabulary import words as word_set

_POLITE = (
    r"(?:please|pls|plz|kindly|ok|okay|alright|right|yes|yeah|yep|now|then|and|bot|thanks|thx|go ahead and|you can|lets"
    r"|can you|could you|would you|will you|we can)"
)
_AFTER = r"(?:please|pls|plz|now|right now|immediately|asap|urgently|thanks|thx|then|too|for me|for us|already)"
_SUBJECT = r"(?: (?:for|on|about|of|in|regarding) (?:RELEASE|CLUSTER)(?: cluster)?){0,2}"
_IT = r"(?: (?:it|this|that|this one|RELEASE))?"
_CASE = r"(?:(?:this|that|my|RELEASE) )?(?:escalation|incident|page|pagerduty(?: alert| incident)?)"
_PINGS = r"(?:(?:these|those|all) )?(?:pings?|pages|paging|pinging|alerts|notifications|reminders)"
_PEOPLE = r"PERSON(?: (?:and |or )?PERSON)*"
_OWNER = (
    rf"(?:{_PEOPLE}|(?:(?:cluster|CLUSTER|RELEASE|next|platform) )?(?:owners?|oncall(?: engineer)?)"
    r"|next(?: person| one| in line)?|secondary|primary)"
)
_LENGTH = (
    r"(?:DURATION|QUANTITY|(?:(?:NUMBER|one|five|half|few) )*(?:more )?(?:s|sec|second|m|min|minute|h|hr|hour|day)s?)"
)
_UNTIL = r"(?:until|till|til) (?:tomorrow|morning|noon|midnight|at|am|pm|utc|NUMBER|DURATION| )+"
_PAUSE = rf"(?: (?:for )?(?:another |next )?{_LENGTH}| {_UNTIL})"
_I = r"(?:i|ill|i will|let me|i can)"
_PLAIN: dict[Intent, str] = {
    "page": rf"(?:page|ping|call|notify|alert|wake|wake up|repage) {_OWNER}(?: instead| again| next)?"
    rf"|(?:page|wake|wake up) (?:someone|somebody|them)(?: else| up| again)?|escalate{_IT}(?: to {_OWNER})?"
    rf"|(?:hand|pass|assign|reassign|transfer|give|send|route){_IT}(?: over| off| on)? to {_PEOPLE}(?: instead)?"
    r"|(?:try|go to) next (?:person|owner)",
    "ack": rf"(?:ack|acked|ackd|acking|acknowledged?)(?:{_IT}| {_CASE})|(?:im |i am )?on (?:it|this|case)"
    rf"|(?:{_I} (?:take|handle)|(?:im |i am )?(?:taking|handling)) (?:it|this|this one|over|{_CASE})"
    r"|(?:i|ive|i have) got (?:this|this one)"
    r"|(?:im |i am )?(?:investigating|(?:looking into|working on|picking up) (?:it|this)|picking (?:it|this) up)"
    r"|(?:im|i am) looking|mine|leave it (?:with|to) me|assign (?:it |this )?to me",
    "snooze": rf"snooze(?:{_IT}| {_CASE}| {_PINGS}){_SUBJECT}{_PAUSE}?"
    rf"|(?:mute|silence|pause)(?:{_IT}| {_CASE}| {_PINGS}){_SUBJECT}{_PAUSE}|(?:hold|stop) {_PINGS}{_PAUSE}",
    "resolve": rf"resolved?(?:{_IT}| {_CASE})|close(?: it| this| this one| {_CASE})(?: out)?"
    rf"|mark{_IT}(?: as)? (?:resolved|fixed|closed)|(?:cancel|call off|end|withdraw) {_CASE}|call it off|stand down",
    "unwatch": rf"(?:unwatch|unsubscribe(?: me)?|(?:stop|quit) (?:watching|monitoring|tracking|following)){_IT}"
    r"|(?:stop|cancel|end|remove|drop)(?: my| this)? watch|stop updates",
}
GUARDED = tuple(_PLAIN)
_REQUESTS = {
    intent: re.compile(rf"(?:{_POLITE} ){{0,4}}(?:{plain}){_SUBJECT}(?: {_AFTER}){{0,3}}")
    for intent, plain in _PLAIN.items()
}
_DOUBTS = word_set(
    """not no dont never cant cannot wont isnt arent doesnt didnt havent hasnt shouldnt wouldnt nobody nope nah aint
    if unless when once after before until till later tomorrow eventually maybe perhaps might should would could but
    except only wait hold keep leave still open actually kidding jk joke lol haha nvm nevermind scratch undo ignore
    said says say wrote typed type means word command example eg he she they wrong hope think guess mean meant other
    another whether"""
)
_AGREES_WITH_ACK = re.compile(
    r"(?:no need to|dont|do not) (?:page|ping|escalate)(?: anyone| anybody)? (?:else|further)"
)
_DECLINES = re.compile(r"not (?:me|mine|my (?:area|team|service))|(?:im|i am) not (?:right person|owner|oncall)")
_NOT_MEANT = re.compile(r"\b(?:oh sure|yeah right|yeah sure|as if|(?:cancel|strike|forget) that(?! \w))\b")
_SUPPORT: dict[Intent, tuple[Intent, ...]] = {  # how a clause that follows the request may read
    "page": ("page", "diagnose", "impact"),  # "prod is down"
    "ack": ("ack", "snooze", "show", "changes", "fix"),  # "give me a minute", "opening a PR"
    "snooze": ("snooze", "again", "show"),  # "nodes are coming up"
    "resolve": ("resolve", "again"),  # "pods are running again"
    "unwatch": ("unwatch", "resolve", "again"),
}
_MOST_CLAUSE_WORDS = 20


def plainly_asked(words: list[str], classify: Callable[[list[str]], Intent]) -> tuple[Intent | None, bool]:
    """The one guarded intent that these words ask for, and whether they say nothing else."""
    clauses = re.findall(r"([^?,.;!\n]+)([?,.;!\n ]*)", " ".join(words))
    asked: set[Intent] = set()
    others, afterwards = [], []
    for text, ending in ((text.strip(), ending) for text, ending in clauses if text.strip()):
        is_short = text.count(" ") < _MOST_CLAUSE_WORDS
        found = [intent for intent, request in _REQUESTS.items() if is_short and request.fullmatch(text)]
        if "?" in ending and not (found and re.search(r"\b(?:can|could|would|will) you\b", text)):
            return None, False
        asked.update(found)
        if not found and not re.fullmatch(rf"(?:{_POLITE} ?){{1,4}}", text):
            others.append(text)
            afterwards += [text] if asked else []
    if len(asked) != 1 or _NOT_MEANT.search(" ".join(words)):
        return None, False
    (intent,) = asked
    if intent == "ack" and "you" in words:  # "can you ack" asks someone else to take it
        return None, False
    harmless = {"ack": _AGREES_WITH_ACK, "page": _DECLINES}.get(intent)
    others = [text for text in others if not (harmless and harmless.fullmatch(text))]
    if any(word in _DOUBTS or word == "PERSON" for text in others for word in text.split()):
        return None, False
    if any(classify(text.split()) not in _SUPPORT[intent] for text in others if text in afterwards):
        return None, False
    return intent, not others
