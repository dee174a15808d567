"""Slack's events, commands and clicks as Incoming records. None stands for one that is not a person's."""

import hashlib
import re
from typing import Any

from bot.slack.client import Identity
from bot.store.records import Incoming

Payload = dict[str, Any]
_PEOPLES_SUBTYPES = (None, "thread_broadcast", "file_share", "me_message")
_MAX_TEXT = 41_000  # Slack's own limit is 40,000


def from_event(body: Payload, me: Identity) -> Incoming | None:
    """A mention arrives both as `app_mention` and as `message`: the ID is the message's, so that it is stored once."""
    event = body["event"]
    user, channel, ts = event.get("user"), event.get("channel"), event.get("ts")
    if not all(isinstance(field, str) and field for field in (user, channel, ts)):
        return None
    if event.get("bot_id") or user in (me.user, "USLACKBOT") or event.get("subtype") not in _PEOPLES_SUBTYPES:
        return None
    text = _clean(event.get("text"))
    ours = re.compile(rf"<@{re.escape(me.user)}(?:\|[^>]*)?>")
    direct = event.get("channel_type", "im" if channel.startswith("D") else None) == "im"
    shared = body.get("is_ext_shared_channel")
    team = event.get("user_team") or event.get("team")
    in_our_grid = bool(me.enterprise) and shared is False
    thread = event.get("thread_ts") or ts
    return Incoming(
        id=f"{channel}:{ts}",
        kind="message",
        channel=channel,
        user=user,
        thread=thread,
        text=ours.sub("", text).strip(),
        in_thread=thread != ts,
        addressed=direct or event["type"] == "app_mention" or bool(ours.search(text)),
        direct=direct,
        shared=bool(shared),
        foreign=(_is_foreign(team, me) and not in_our_grid) if team else bool(shared),
    )


def from_command(body: Payload, me: Identity) -> Incoming:
    return Incoming(
        id=_id("command", body["channel_id"], body["user_id"], body.get("trigger_id"), body.get("text")),
        kind="command",
        channel=body["channel_id"],
        user=body["user_id"],
        text=_clean(body.get("text")),
        foreign=_is_foreign(body.get("team_id"), me, body.get("enterprise_id")),
    )


def from_click(body: Payload, me: Identity) -> Incoming | None:
    action, user = body["actions"][0], body["user"]
    container, message = body.get("container") or {}, body.get("message") or {}
    channel = (body.get("channel") or {}).get("id") or container.get("channel_id")
    ts = container.get("message_ts") or message.get("ts")
    if not channel or not ts:
        return None
    value = _clean(action.get("value") or (action.get("selected_option") or {}).get("value"))
    moment = action.get("action_ts") or body.get("trigger_id")
    return Incoming(
        id=_id("click", channel, ts, user["id"], action["action_id"], value, moment),
        kind="click",
        channel=channel,
        user=user["id"],
        thread=message.get("thread_ts") or container.get("thread_ts") or ts,
        in_thread=True,
        shared=bool(body.get("is_ext_shared_channel")),
        foreign=_is_foreign(user.get("team_id"), me, user.get("enterprise_id")),
        action=action["action_id"].partition(".")[0],
        value=value,
    )


def _is_foreign(team: str | None, me: Identity, enterprise: str | None = None) -> bool:
    if not team or not me.team or team in (me.team, me.enterprise):
        return False
    return not (enterprise and enterprise == me.enterprise)


def _clean(text: Any) -> str:
    """As it may be stored: without NULs or lone surrogates."""
    return str(text or "")[:_MAX_TEXT].replace("\0", "").encode(errors="replace").decode()


def _id(kind: str, *parts: Any) -> str:
    return f"{kind}:{hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]}"
