"""A strict stand-in for Slack on a loopback port: the Web API, Socket Mode, signed HTTP events, and injected faults.

async with FakeSlack() as slack:
    ...  # start `whypending serve` with slack.environment("socket")
    ts = await slack.say("why is redis Pending on supply?")
    (report,) = await slack.replies(ts)
"""

import asyncio
import hashlib
import hmac
import itertools
import json
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlencode

import aiohttp
from aiohttp import web
from ruamel.yaml import YAML

from tests.slack.rules import message_faults

BOT, TEAM, CHANNEL, ASKER = "U0BOT", "T0HOME", "C0OPS", "U0ANN"
BOT_TOKEN, APP_TOKEN, SIGNING_SECRET = "xoxb-test-bot-token", "xapp-test-app-token", "test-signing-secret"
MANIFEST = YAML(typ="safe").load(Path(__file__).parents[2] / "deploy" / "slack-manifest.yaml")
PAGE_SIZE = 15
WAIT_SECONDS = 60
_SCOPES = {
    "chat.postMessage": "chat:write",
    "chat.postEphemeral": "chat:write",
    "chat.update": "chat:write",
    "conversations.replies": "channels:history",
    "conversations.history": "channels:history",
    "conversations.members": "channels:read",
    "conversations.info": "channels:read",
    "conversations.open": "im:write",
    "usergroups.users.list": "usergroups:read",
    "files.getUploadURLExternal": "files:write",
    "files.completeUploadExternal": "files:write",
}


class RefusedError(Exception):
    pass


@dataclass
class Post:
    channel: str
    ts: str
    thread_ts: str | None
    user: str
    text: str = ""
    blocks: list[dict] = field(default_factory=list)
    metadata: dict | None = None
    files: list[dict] = field(default_factory=list)
    attachments: list[dict] = field(default_factory=list)
    at: float = field(default_factory=time.perf_counter)
    first_text: str = ""  # before any edit
    only_for: str | None = None

    @property
    def body(self) -> str:
        texts = [[block["text"]] if "text" in block else block["elements"] for block in self.blocks]
        return "\n".join(part["text"] for parts in texts for part in parts if part["type"] == "mrkdwn")

    @property
    def controls(self) -> dict[str, dict]:
        elements = [element for block in self.blocks if block["type"] == "actions" for element in block["elements"]]
        return {(element.get("text") or element["placeholder"])["text"]: element for element in elements}


class FakeSlack:
    """`fault(method)` may return "429", "500", an error code, or, to take effect first, "500-after" or "drop-after"."""

    def __init__(self) -> None:
        self.posts: list[Post] = []
        self.whispers: list[Post] = []
        self.homes: dict[str, Post] = {}
        self.calls: Counter[str] = Counter()
        self.violations: list[str] = []
        self.pagerduty: list[dict] = []
        self.token = BOT_TOKEN
        self.enterprise: str | None = None
        self.scopes = set(MANIFEST["oauth_config"]["scopes"]["bot"])
        self.members: dict[str, set[str]] = {}  # by channel; where none are given, Slack does not list them
        self.groups: dict[str, list[str]] = {}
        self.shared: set[str] = set()
        self.fault: Callable[[str], str | None] = lambda method: None
        self.retry_after = 1  # seconds, with a 429
        self.event_urls: list[str] = []  # HTTP mode; when empty, Socket Mode
        self.sockets: list[web.WebSocketResponse] = []
        self._count = itertools.count(1)
        self._acks: dict[str, asyncio.Future] = {}
        self._tickets: set[str] = set()
        self._uploads: dict[str, dict] = {}
        self._changed = asyncio.Event()

    async def __aenter__(self) -> "FakeSlack":
        app = web.Application()
        app.router.add_route("*", "/api/{method}", self._api)
        app.router.add_get("/socket/{ticket}", self._socket)
        app.router.add_post("/upload/{id}", self._upload)
        app.router.add_post("/v2/enqueue", self._enqueue)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.session = aiohttp.ClientSession()
        return self

    async def __aexit__(self, *_) -> None:
        await self.session.close()
        await self._runner.cleanup()

    def environment(self, mode: str) -> dict[str, str]:
        way_in = {"SLACK_APP_TOKEN": APP_TOKEN} if mode == "socket" else {"SLACK_SIGNING_SECRET": SIGNING_SECRET}
        return {"SLACK_BOT_TOKEN": self.token, "SLACK_API_URL": f"{self.url}/api/", **way_in}

    # What people do.

    def revoke_token(self) -> None:
        self.token += "-new"

    def write(self, text: str, channel: str = CHANNEL, user: str = ASKER, thread: str | None = None, **more) -> Post:
        post = Post(channel, f"{int(time.time())}.{next(self._count):06}", thread, user, text, first_text=text, **more)
        self.posts.append(post)
        self._changed.set()
        return post

    def event(self, post: Post, kind: str = "message", **more) -> dict:
        event = {"type": kind, "channel": post.channel, "user": post.user, "text": post.text, "ts": post.ts}
        event |= {"team": TEAM, "channel_type": "im" if post.channel[0] == "D" else "channel"}
        event |= {"thread_ts": post.thread_ts} if post.thread_ts else {}
        envelope = {"type": "event_callback", "team_id": TEAM, "event_id": f"Ev{next(self._count)}"}
        return envelope | {"event": event | more, "is_ext_shared_channel": post.channel in self.shared}

    async def say(self, text, *, mention=True, channel=CHANNEL, user=ASKER, thread=None, **more) -> str:
        """Returns the message's ts once it is acknowledged. A mention is delivered as both of Slack's events."""
        post = self.write(f"<@{BOT}> {text}" if mention else text, channel, user, thread)
        kinds = ["app_mention", "message"] if mention and channel[0] != "D" else ["message"]
        assert all(await asyncio.gather(*(self.deliver(self.event(post, kind, **more)) for kind in kinds)))
        return post.ts

    async def alert(self, channel: str = CHANNEL, text: str = "", **parts) -> str:
        """Another app's message, with `attachments` or `blocks`."""
        post = self.write(text, channel, "B0ALERTS", **parts)
        payload = self.event(post, subtype="bot_message", bot_id=post.user, **parts)
        del payload["event"]["user"]
        assert await self.deliver(payload)
        return post.ts

    async def edit(self, ts: str, **changes) -> None:
        post = next(post for post in self.posts if post.ts == ts)
        author = {"bot_id": post.user} if post.user[0] == "B" else {"user": post.user, "team": TEAM}
        old = {"ts": ts, "text": post.text, "attachments": post.attachments, **author}
        old |= {"thread_ts": post.thread_ts} if post.thread_ts else {}
        event = {"type": "message", "subtype": "message_changed", "channel": post.channel, "channel_type": "channel"}
        event |= {"ts": f"{ts}1", "message": old | changes, "previous_message": old}
        assert await self.deliver({"type": "event_callback", "team_id": TEAM, "event": event})

    async def shortcut(self, post: Post, user: str = ASKER) -> None:
        message = {"ts": post.ts, "text": post.text, "attachments": post.attachments}
        payload = {"type": "message_action", "callback_id": MANIFEST["features"]["shortcuts"][0]["callback_id"]}
        payload |= {"team": {"id": TEAM}, "user": {"id": user, "team_id": TEAM}, "channel": {"id": post.channel}}
        assert await self.deliver(payload | {"message": message, "trigger_id": str(next(self._count))}, "interactive")

    async def home(self, user: str = ASKER) -> Post:
        self.homes.pop(user, None)
        event = {"type": "app_home_opened", "user": user, "channel": f"D{user[1:]}", "tab": "home"}
        payload = {"type": "event_callback", "team_id": TEAM, "event_id": f"Ev{next(self._count)}", "event": event}
        assert await self.deliver(payload)
        return await self.until(lambda: self.homes.get(user))

    async def command(self, text: str, channel: str = CHANNEL, user: str = ASKER) -> None:
        form = {"command": "/whypending", "text": text, "channel_id": channel, "user_id": user, "team_id": TEAM}
        assert await self.deliver(form | {"trigger_id": str(next(self._count))}, "slash_commands")

    async def click(
        self, post: Post, label: str, user: str = ASKER, option: str | None = None, team: str = TEAM, **more
    ) -> None:
        element = post.controls[label]
        action = {"type": element["type"], "action_id": element["action_id"], "action_ts": str(next(self._count))}
        if option:
            action["selected_option"] = next(o for o in element["options"] if o["text"]["text"] == option)
        else:
            action["value"] = element["value"]
        message = {"ts": post.ts} | ({"thread_ts": post.thread_ts} if post.thread_ts else {})
        payload = {"type": "block_actions", "team": {"id": TEAM}, "user": {"id": user, "team_id": team}}
        payload |= {"channel": {"id": post.channel}, "message": message, "actions": [action]}
        if post.only_for:  # Slack does not send a private message back
            payload |= {"message": None, "container": {"message_ts": post.ts, "is_ephemeral": True}}
        assert await self.deliver(payload | more, "interactive")

    async def deliver(self, payload: dict, kind: str = "events_api", timeout: float = WAIT_SECONDS) -> bool:
        """One attempt, to any one replica. True when it was acknowledged."""
        turn = next(self._count)
        try:
            async with asyncio.timeout(timeout):
                if self.event_urls:
                    return await self._deliver_http(self.event_urls[turn % len(self.event_urls)], payload, kind)
                await self.until(lambda: self.sockets)
                self._acks[str(turn)] = acked = asyncio.get_running_loop().create_future()
                socket = self.sockets[turn % len(self.sockets)]
                await socket.send_json({"type": kind, "envelope_id": str(turn), "payload": payload, "retry_attempt": 0})
                return await acked
        except (TimeoutError, aiohttp.ClientError, ConnectionError):
            return False

    async def _deliver_http(self, url: str, payload: dict, kind: str) -> bool:
        forms = {"slash_commands": payload, "interactive": {"payload": json.dumps(payload)}}
        body = urlencode(forms[kind]) if kind in forms else json.dumps(payload)
        now = str(int(time.time()))
        signature = hmac.new(SIGNING_SECRET.encode(), f"v0:{now}:{body}".encode(), hashlib.sha256).hexdigest()
        headers = {"x-slack-request-timestamp": now, "x-slack-signature": f"v0={signature}"}
        headers["content-type"] = "application/x-www-form-urlencoded" if kind in forms else "application/json"
        async with self.session.post(url, data=body, headers=headers) as response:
            return response.status == 200

    # What people see.

    def said(self, thread: str | None = None, channel: str | None = None) -> list[Post]:
        return [
            p for p in self.posts if p.user == BOT and thread in (None, p.thread_ts) and channel in (None, p.channel)
        ]

    def alerts(self) -> dict[str, str]:
        """The summary of each alert that is open in PagerDuty, by its key."""
        found = {}
        for event in self.pagerduty:
            if event["event_action"] == "trigger":
                found[event["dedup_key"]] = event["payload"]["summary"]
            elif event["event_action"] == "resolve":
                found.pop(event["dedup_key"], None)
        return found

    async def replies(self, thread: str, count: int = 1) -> list[Post]:
        await self.until(lambda: len(self.said(thread)) >= count)
        return self.said(thread)

    async def reply_with(self, text: str, thread: str | None = None, channel: str | None = None) -> Post:
        return await self.until(lambda: next((p for p in self.said(thread, channel) if text in p.body), None))

    async def answer(self, text: str, thread: str | None = None, **how) -> Post:
        """Says it, and gives the bot's next message, be it in the thread or private. Files are passed over."""
        ts = await self.say(text, thread=thread, **how)
        return await self.until(
            lambda: next((p for p in [*self.said(thread or ts), *self.whispers] if p.ts > ts and p.body), None)
        )

    async def whispered(self, text: str, user: str = ASKER) -> Post:
        return await self.until(lambda: next((p for p in self.whispers if p.only_for == user and text in p.body), None))

    async def until(self, condition: Callable[[], object], timeout: float = WAIT_SECONDS):
        try:
            async with asyncio.timeout(timeout):
                while not (result := condition()):
                    self._changed.clear()
                    await self._changed.wait()
                return result
        except TimeoutError:
            last = "\n".join(
                f"{post.channel} {post.thread_ts}: {post.text}" for post in self.posts[-8:] + self.whispers
            )
            raise AssertionError(f"never happened; the last messages:\n{last}\n{self.violations}") from None

    # The server.

    async def _socket(self, request: web.Request) -> web.StreamResponse:
        if request.match_info["ticket"] not in self._tickets:
            raise web.HTTPForbidden
        self._tickets.remove(request.match_info["ticket"])
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello"})
        self.sockets.append(socket)
        self._changed.set()
        try:
            async for frame in socket:
                acked = self._acks.pop(frame.json()["envelope_id"]) if frame.type == web.WSMsgType.TEXT else None
                if acked and not acked.done():
                    acked.set_result(True)
        finally:
            self.sockets.remove(socket)
            self._changed.set()
        return socket

    async def _upload(self, request: web.Request) -> web.Response:
        self._uploads[request.match_info["id"]]["content"] = (await request.read()).decode()
        return web.Response(text="OK")

    async def _enqueue(self, request: web.Request) -> web.Response:
        fault = self.fault("pagerduty")
        self.calls["pagerduty"] += 1
        if fault in (None, "500-after"):
            self.pagerduty.append(await request.json() | {"at": time.perf_counter()})
        self._changed.set()
        if fault:
            return web.Response(status=int(fault[:3]))
        return web.json_response({"status": "success"}, status=202)

    async def _api(self, request: web.Request) -> web.Response:
        method = request.match_info["method"]
        body = await request.json() if request.content_type == "application/json" else await request.post()
        args, fault = {**request.query, **body}, self.fault(method)
        self.calls[method] += 1
        self._changed.set()
        if fault == "429":
            headers = {"Retry-After": str(self.retry_after)}
            return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers=headers)
        if fault == "500":
            return web.Response(status=500, text="<html>upstream error</html>", content_type="text/html")
        try:
            token = APP_TOKEN if method == "apps.connections.open" else self.token
            if request.headers.get("Authorization") != f"Bearer {token}":
                is_old = request.headers.get("Authorization") == f"Bearer {BOT_TOKEN}" and token == self.token
                raise RefusedError("token_revoked" if is_old else "invalid_auth")
            if method in _SCOPES and _SCOPES[method] not in self.scopes:
                raise RefusedError("missing_scope")
            if fault and not fault.endswith("-after"):
                raise RefusedError(fault)
            result = {"ok": True, **self._call(method, args)}
        except RefusedError as refusal:
            result = {"ok": False, "error": str(refusal)}
        if fault == "drop-after" and request.transport:
            request.transport.abort()
        if fault in ("500-after", "drop-after"):
            return web.Response(status=503)
        return web.json_response(result, headers={"x-oauth-scopes": ",".join(sorted(self.scopes))})

    def _call(self, method: str, args: dict) -> dict:
        channel = args.get("channel") or args.get("channel_id")
        if method.startswith(("chat.post", "files.complete")) and BOT not in self.members.get(channel, {BOT}):
            raise RefusedError("not_in_channel")
        match method:
            case "auth.test":
                return {"user_id": BOT, "team_id": TEAM, "bot_id": "B0BOT", "enterprise_id": self.enterprise}
            case "apps.connections.open":
                self._tickets.add(ticket := str(next(self._count)))
                return {"url": f"{self.url.replace('http', 'ws')}/socket/{ticket}"}
            case "chat.postMessage":
                self._check(args, 40_000)
                extras = {"blocks": args["blocks"], "metadata": args.get("metadata")}
                return {
                    "channel": channel,
                    "ts": self.write(args["text"], channel, BOT, args.get("thread_ts"), **extras).ts,
                }
            case "chat.postEphemeral":
                self._check(args, 40_000)
                ts, thread = f"{int(time.time())}.{next(self._count):06}", args.get("thread_ts")
                self.whispers.append(
                    Post(channel, ts, thread, BOT, args["text"], args["blocks"], only_for=args["user"])
                )
                return {"message_ts": ts}
            case "views.publish":
                self._check({"text": "home", "blocks": args["view"]["blocks"]}, 40_000)
                self.homes[args["user_id"]] = Post("", "", None, BOT, blocks=args["view"]["blocks"])
                return {}
            case "chat.update":
                self._check(args, 4000)
                post = next(post for post in self.said(channel=channel) if post.ts == args["ts"])
                post.text, post.blocks = args["text"], args["blocks"]
                return {"ts": post.ts}
            case "chat.getPermalink":
                return {"permalink": f"https://example.slack.com/archives/{channel}/p{args['message_ts']}"}
            case "conversations.replies":
                return self._page([p for p in self.posts if args["ts"] in (p.ts, p.thread_ts)], args)
            case "conversations.history":
                return self._page([p for p in reversed(self.posts) if not p.thread_ts], args)
            case "conversations.members" if channel in self.members:
                return {"members": sorted(self.members[channel])}
            case "conversations.info":
                is_member = BOT in self.members.get(channel, {BOT})
                return {"channel": {"id": channel, "is_ext_shared": channel in self.shared, "is_member": is_member}}
            case "conversations.open" if not args["users"].endswith("GONE"):
                return {"channel": {"id": f"D{args['users'][1:]}"}}
            case "usergroups.users.list" if args["usergroup"] in self.groups:
                return {"users": self.groups[args["usergroup"]]}
            case "files.getUploadURLExternal":
                id = f"F{next(self._count)}"
                self._uploads[id] = {"id": id, "name": args["filename"]}
                return {"file_id": id, "upload_url": f"{self.url}/upload/{id}"}
            case "files.completeUploadExternal":
                files = [self._uploads[file["id"]] for file in json.loads(args["files"])]
                self.write("", channel, BOT, args["thread_ts"], files=files)
                return {"files": files}
        unknown = {"conversations.open": "user_not_found", "usergroups.users.list": "no_such_subteam"}
        raise RefusedError(unknown.get(method, "unknown_method"))

    def _check(self, args: dict, text_limit: int) -> None:
        faults = message_faults(args["text"], args["blocks"])
        faults += ["msg_too_long"] * (len(args["text"]) > text_limit) + ["link_names"] * bool(args.get("link_names"))
        if faults:
            self.violations += faults
            raise RefusedError("invalid_blocks")

    def _page(self, posts: list[Post], args: dict) -> dict:
        posts = [post for post in posts if post.channel == args["channel"]]
        start = int(args.get("cursor") or 0)
        end = start + min(int(args.get("limit") or PAGE_SIZE), PAGE_SIZE)
        keys = ["ts", "user", "text", "blocks", "files", "attachments"]
        if "include_all_metadata" in args:
            keys.append("metadata")
        messages = [{key: getattr(post, key) for key in keys} for post in posts[start:end]]
        return {"messages": messages, "response_metadata": {"next_cursor": str(end) if end < len(posts) else ""}}
