"""The bot starts on a database of the first schema, with work in flight and that release's buttons in Slack."""

import shutil
import time

import pytest

from bot.app.chat.outbox import digest
from tests.serve import recorded
from tests.serve.pages.shop import PAGERDUTY, actions, pings
from tests.slack.fake_slack import BOT
from tests.store.fixtures import BACKENDS, restored

pytestmark = pytest.mark.timeout(300)
BUTTONS = {
    "Acknowledge": ("acknowledge.0", "e"),
    "Resolve": ("resolve.1", "e"),
    "Check again": ("again.0", '{"question":"pending","release":"grafana","cluster":"supply"}'),
    "From the cluster": (
        "live.3",
        '{"question":"pending","cluster":"supply","typed_release":"loki","cluster_only":true}',
    ),
}


def button(label, action_id, value):
    return {"type": "button", "action_id": action_id, "text": {"type": "plain_text", "text": label}, "value": value}


@pytest.mark.parametrize("backend", BACKENDS)
async def test_work_in_flight_goes_on_and_old_buttons_work(slack, serve, tmp_path, backend):
    # The dump's rows are moved to today. Its release had pinged the first owner, and died before it noted the step.
    now = time.time()
    today = "".join(f"UPDATE {table} SET created_at = {now};" for table in ("questions", "watches", "escalations"))
    pinged = f"INSERT INTO posts VALUES ('{digest('e:ping:0')}', {now}, '1.3');"
    controls = {"type": "actions", "elements": [button(label, *rest) for label, rest in BUTTONS.items()]}
    old = slack.write("an earlier ping", "C1", BOT, "1.1", blocks=[controls])
    cluster = {"snapshot": str(recorded.CASES / f"{recorded.SUPPLY}.json.gz"), "owners": ["U2", "U3"]}
    escalation = {"wait_seconds": 0.5, "pagerduty_url": f"{slack.url}/v2/enqueue"}
    config = {"clusters": {"supply": cluster}, "escalation": escalation}
    config["slack"] = {"channels": {"C1": {"default_cluster": "supply"}}}
    config["repo"] = {"path": str(tmp_path / "repo")}
    shutil.copytree(recorded.CASES / "repo/helm-overrides" / recorded.SUPPLY, tmp_path / "repo/helm-overrides/supply")

    with restored("first_schema.sql", backend, tmp_path, today + pinged) as url:
        bot = await serve(config, WHYPENDING_DATABASE_URL=url, **PAGERDUTY)
        for expected in ("*Diagnosis: `redis`", "My watch on `redis` on `supply` has expired", "Nobody answered"):
            await slack.reply_with(expected, "1.1")
        assert [post.text.split()[1] for post in pings(slack) if post is not old] == ["<@U3>,"]

        replies = ("Acknowledged by", "Resolved by", "*Diagnosis: `grafana`", "*Diagnosis: `loki`")
        for label, expected in zip(BUTTONS, replies, strict=True):
            await slack.click(old, label, user="U2")
            await slack.reply_with(expected, "1.1")
        await slack.until(lambda: actions(slack) == ["trigger", "acknowledge", "resolve"])
        assert {event["dedup_key"] for event in slack.pagerduty} == {"whypending-e"}
        await bot.stop()
