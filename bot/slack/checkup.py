"""The checks of `whypending doctor` that ask Slack. Only the test page posts a message."""

import uuid
from collections.abc import Iterable, Mapping

import aiohttp

from bot.app.chat.port import ChatLockedError, ChatRefusedError, ChatUnavailableError
from bot.app.checkup import Check
from bot.config.environment import Environment
from bot.config.schema import Config
from bot.errors import InputError
from bot.escalation.owners import is_group
from bot.report.blocks import Blocks
from bot.slack.client import Slack
from bot.slack.scopes import SCOPES

_FAULTS = (ChatRefusedError, ChatUnavailableError)
_NOBODY = (
    "user_not_found",
    "user_not_visible",
    "user_disabled",
    "cannot_dm_bot",
    "no_such_subteam",
    "subteam_not_found",
)


async def run(config: Config, env: Environment, owners: Mapping[str, str]) -> list[Check]:
    """`owners` maps each Slack ID to a cluster that it owns, or to the setting that names it."""
    try:
        token = env.require_slack()
    except InputError as error:
        return [Check("slack token", "fail", str(error), "Create the app from deploy/slack-manifest.yaml.")]
    async with aiohttp.ClientSession() as session:
        slack = Slack(session, token, env.api_url)
        try:
            me = await slack.identity()
        except (ChatRefusedError, ChatLockedError) as error:
            return [Check("slack token", "fail", str(error), "Set SLACK_BOT_TOKEN to the Bot User OAuth Token.")]
        except ChatUnavailableError as error:
            return [Check("slack token", "fail", f"no answer: {error}", "Check the network and SLACK_API_URL.")]
        checks = [Check("slack token", "ok", f"{me.user} in {me.team}"), _scopes(me.scopes)]
        if env.app_token:
            checks.append(await _app_token(Slack(session, env.app_token, env.api_url)))
        checks += [await _channel(slack, id) for id in config.slack.channels if id != "*"]
        return checks + [await _owner(slack, id, cluster) for id, cluster in owners.items()]


async def send_test_page(config: Config, env: Environment, owners: Iterable[str]) -> list[Check]:
    """Sends a direct message to each of these users, and to each member of these user groups."""
    blocks, checks = Blocks(config.report.templates), []
    async with aiohttp.ClientSession() as session:
        slack = Slack(session, env.require_slack(), env.api_url)
        for owner in owners:
            name, remedy = f"test page to {owner}", "Check the ID, and the scopes chat:write and im:write."
            try:
                people = (await slack.group_members(owner) or ()) if is_group(owner) else (owner,)
                for person in people:
                    channel = await slack.direct_channel(person) or person
                    await slack.post(channel, None, blocks.say("test_page", owner=person), uuid.uuid4().hex)
            except _FAULTS as error:
                checks.append(Check(name, "fail", str(error), remedy))
            else:
                sent = Check(name, "ok", "sent as a direct message")
                checks.append(sent if people else Check(name, "fail", "Slack lists no member of the group", remedy))
    return checks


def _scopes(granted: frozenset[str] | None) -> Check:
    if granted is None:
        return Check("slack scopes", "warn", "Slack did not list them", "Compare with deploy/slack-manifest.yaml.")
    if missing := [f"{scope} (for {use})" for scope, use in SCOPES.items() if scope not in granted]:
        return Check("slack scopes", "fail", f"missing {', '.join(missing)}", "Add them, and reinstall the app.")
    return Check("slack scopes", "ok", "all granted")


async def _app_token(slack: Slack) -> Check:
    try:
        await slack.call("apps.connections.open")  # only issues a URL, so it takes no event from a running bot
    except _FAULTS as error:
        return Check("slack app token", "fail", str(error), "Make an app-level token with connections:write.")
    return Check("slack app token", "ok", "can open a socket")


async def _channel(slack: Slack, id: str) -> Check:
    try:
        latest = (await slack.call("conversations.history", channel=id, limit=1)).get("messages") or []
        for message in latest:
            await slack.call("conversations.replies", channel=id, ts=message["ts"], limit=1)
    except _FAULTS as error:
        ours = str(error) in ("channel_not_found", "not_in_channel", "missing_scope")
        remedy = "Check the ID and /invite the bot. It reads threads for alerts, and to avoid posting twice."
        return Check(f"channel {id}", "fail" if ours else "warn", f"cannot read it: {error}", remedy)
    return Check(f"channel {id}", "ok", "its threads can be read")


async def _owner(slack: Slack, id: str, cluster: str) -> Check:
    name, remedy = f"owner {id}", f"Correct the owners of {cluster}: each is an active user's or a user group's ID."
    try:
        if not is_group(id):
            await slack.call("conversations.open", users=id)
        elif not (await slack.call("usergroups.users.list", usergroup=id)).get("users"):
            return Check(name, "fail", "the group is empty", remedy)
    except _FAULTS as error:
        if str(error) in _NOBODY:
            return Check(name, "fail", str(error), remedy)
        return Check(name, "warn", f"could not be checked: {error}", remedy)
    return Check(name, "ok", "can be reached")
