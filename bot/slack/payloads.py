"""Slack's events, commands and clicks as Incoming records. None stands for one that cannot concern the bot."""

import hashlib
import re
from typing import Any

from bot.slack.client import Identity
from bot.slack.text import readable
from bot.store.records import Incoming

Payload = dict[str, Any]
_PEOPLES_SUBTYPES = (None, "thread_broadcast", "file_share", "me_message")
_APPS_SUBTYPES = (None, "bot_message")
_MAX_TEXT = 41_000  # Slack's own limit is 40,000


def from_event(body: Payload, me: Identity) -> Incoming | None:
    event = body["event"]
    if event["type"] == "app_home_opened" and event.get("tab") == "home":
        id = _id("home", event.get("user"), event.get("event_ts"), body.get("event_id"))
        return Incoming(id, "home", _clean(event.get("channel")) or "D", _clean(event.get("user")))
    if event["type"] not in ("message", "app_mention"):
        return None
    if event.get("subtype") != "message_changed":
        return _from_message(event, body, me, edited="edited" in event)
    new, old = event.get("message"), event.get("previous_message")
    if not isinstance(new, dict):
        return None
    # A link's preview and a first reply change a message too.
    is_same = new.get("text") == old.get("text") if isinstance(old, dict) else "edited" not in new
    if is_same and not (new.get("bot_id") and readable(new) != readable(old)):
        return None
    place = {key: event[key] for key in ("type", "channel", "channel_type") if key in event}
    return _from_message(new | place, body, me, edited=True)


def _from_message(event: Payload, body: Payload, me: Identity, *, edited: bool) -> Incoming | None:
    """A mention arrives both as `app_mention` and as `message`: the ID is the message's, so that it is stored once."""
    app, channel, ts = event.get("bot_id"), event.get("channel"), event.get("ts")
    user = app or event.get("user")
    if not (isinstance(user, str) and isinstance(channel, str) and isinstance(ts, str) and user and channel and ts):
        return None
    if event.get("user") in (me.user, "USLACKBOT") or user == me.bot:
        return None
    if event.get("subtype") not in (_APPS_SUBTYPES if app else _PEOPLES_SUBTYPES):
        return None
    text = _clean(event.get("text"))
    ours = re.compile(rf"<@{re.escape(me.user)}(?:\|[^>]*)?>")
    direct = event.get("channel_type", "im" if channel.startswith("D") else None) == "im"
    addressed = direct or event["type"] == "app_mention" or bool(ours.search(text))
    if app:  # a workflow has no user, and may ask. An app that has one could answer back, without end
        addressed = addressed and not event.get("user")
    attachments = event.get("attachments")
    shares = (
        [a for a in attachments if isinstance(a, dict) and a.get("is_share")] if isinstance(attachments, list) else []
    )
    attached = _clean(readable(event if app else shares))
    shared = body.get("is_ext_shared_channel")
    team = event.get("user_team") or event.get("team")
    in_our_grid = bool(me.enterprise) and shared is False
    thread = event.get("thread_ts") or ts
    return Incoming(
        id=f"{channel}:{ts}:{_id('edit', text, attached)}" if edited else f"{channel}:{ts}",
        kind="message",
        channel=channel,
        user=user,
        thread=thread,
        text=ours.sub("", text).strip(),
        in_thread=thread != ts,
        addressed=addressed,
        direct=direct,
        shared=bool(shared),
        foreign=(_is_foreign(team, me) and not in_our_grid) if team else bool(shared),
        attached=attached,
        app=bool(app),
        edited=edited,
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


def from_shortcut(body: Payload, me: Identity) -> Incoming:
    """Like a command with no text, about the chosen message and in its thread."""
    message, user, channel = body["message"], body["user"], body["channel"]["id"]
    return Incoming(
        id=_id("shortcut", channel, message["ts"], user["id"], body.get("trigger_id")),
        kind="command",
        channel=channel,
        user=user["id"],
        thread=message.get("thread_ts") or message["ts"],
        foreign=_is_foreign(user.get("team_id"), me, user.get("enterprise_id")),
        in_grid=_is_in_grid(body, me),
        attached=_clean(readable(message)),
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
        in_grid=_is_in_grid(body, me),
        action=action["action_id"].partition(".")[0],
        value=value,
    )


def _is_foreign(team: str | None, me: Identity, enterprise: str | None = None) -> bool:
    if not team or not me.team or team in (me.team, me.enterprise):
        return False
    return not (enterprise and enterprise == me.enterprise)


def _is_in_grid(body: Payload, me: Identity) -> bool:
    """A click's `enterprise` is the app's own even when an outsider clicks, so the channel has to decide."""
    return bool(me.enterprise) and (body.get("enterprise") or {}).get("id") == me.enterprise


def _clean(text: Any) -> str:
    """As it may be stored: without NULs or lone surrogates."""
    return str(text or "")[:_MAX_TEXT].replace("\0", "").encode(errors="replace").decode()


def _id(kind: str, *parts: Any) -> str:
    return f"{kind}:{hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]}"
