"""When a pause ends: "45s", "for half an hour", "until 9", "till Monday"."""

import re
from datetime import datetime, timedelta

from bot.questions import markup
from bot.questions.numbers import in_digits

DEFAULT = timedelta(minutes=30)
MORNING = 9
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_LENGTH = re.compile(
    r"(?<![\w.:])(?:(\d{1,6}(?:\.\d{1,3})?) ?(?:more )?|(?:an?|another|next) (?=\w{3}))"
    r"(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)(?![a-z])"
)
_CLOCK = re.compile(r"\b(?:until|till?|at) (?:tomorrow )?(\d\d?)(?:[:.h]?(\d\d))? ?(am|pm)?\b(?: ?(utc|z)\b)?")
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def pause_end(text: str, now: datetime) -> datetime | None:
    """In the time zone of `now`, unless the text says UTC. None when it names an end that cannot be read."""
    said = in_digits(markup.plain(text).lower()).replace("noon", "12pm").replace("midnight", "12am")
    said = re.sub(r"half (?:an )?hour", "30m", re.sub(r"(?<=\d[hm])(?=\d)", " ", said))
    if lengths := _LENGTH.findall(said):
        return now + timedelta(seconds=min(sum(float(count or 1) * _UNITS[unit[0]] for count, unit in lengths), 1e8))
    ahead = next(((day - now.weekday() - 1) % 7 + 1 for day, name in enumerate(_DAYS) if name in said), 0)
    ahead = ahead or int("tomorrow" in said and now.hour >= 5)  # at 3 at night, "tomorrow" is this morning
    if clock := _CLOCK.search(said):
        hour, minute = int(clock[1]), int(clock[2] or 0)
        if hour > 23 or minute > 59:
            return None
        is_exact = hour > 12 or clock[1][0] == "0" or ahead or "morning" in said
        hours = [hour % 12 + 12 * (clock[3] == "pm")] if clock[3] else [hour] if is_exact else [hour, (hour + 12) % 24]
        local = now - (now.utcoffset() or timedelta()) if clock[4] else now
        return now + min(_wait(local, hour, minute, ahead) for hour in hours)
    if ahead or re.search(r"\b(?:morning|tomorrow|overnight|tonight)\b", said):
        return now + _wait(now, MORNING, 0, ahead)
    if bare := re.search(r"(?<![\w.:-])(\d{1,4})(?![\w:-])", said):
        return now + timedelta(minutes=int(bare[1]))
    return None if re.search(r"\b(?:until|till?|after)\b", said) else now + DEFAULT


def _wait(now: datetime, hour: int, minute: int, days: int) -> timedelta:
    wait = now.replace(hour=hour, minute=minute, second=0, microsecond=0) + timedelta(days=days) - now
    return wait if wait > timedelta() else wait + timedelta(days=1)
