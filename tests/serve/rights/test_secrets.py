"""A marked secret is planted in each place that the bot reads. None may be in any output, log or stored row."""

import contextlib
import json
import re
import sqlite3

import pytest

from tests.cluster.fake_api import write_kubeconfig
from tests.serve.pages.shop import NAME, NAMESPACE, deployment, node, running_shop, thing
from tests.serve.process import Bot
from tests.serve.recorded import FIRST
from tests.slack.fake_slack import APP_TOKEN, BOT_TOKEN
from tests.sources.repos import commit, git

pytestmark = pytest.mark.timeout(300)
ROUTING_KEY = "PLANTEDroutingkey0123"
QUESTION = f"why is cart pending on {NAME}?"
# Free text is redacted by shape. Whatever stands in these fields of a file or an object is secret, in any shape.
VALUES = f"""\
namespace: {NAMESPACE}
nodeSelector:
  dedicated: web
adminPass: PLANTEDadminpass
encryptionKey: PLANTEDencryptionkey
notify: https://hooks.example.com/PLANTEDwebhook  # was PLANTEDcomment
tolerations: []
auth: {{erlangCookie: PLANTEDcookie}}
extraArgs: [--redis-auth=PLANTEDargument]
config: |
  requirepass PLANTEDconfig
environment:
  DB_PASS: PLANTEDenvironment
podAnnotations:
  vault.example.com/role: PLANTEDpodannotation
"""
SAID = (
    "password=PLANTEDpair DB_PASS=PLANTEDvariable --redis-auth=PLANTEDflag https://bot:PLANTEDurl@db.example.com/x",
    f'Authorization: Bearer PLANTEDbearer, {ROUTING_KEY}, {{"name":"DB","value":"PLANTEDquotedenv"}}',
    'GET https://store.example.com/x?sig=PLANTEDsignature&token="PLANTEDcutshort',
)


def planted_objects():
    objects = deployment("cart", "pending", "pending")
    for obj in [*objects, host := node()]:
        applied = json.dumps({"spec": {"env": [{"name": "A", "value": "PLANTEDlastapplied"}]}})
        notes = {"kubectl.kubernetes.io/last-applied-configuration": applied, "example.com/note": SAID[0]}
        obj["metadata"]["annotations"] = obj["metadata"].get("annotations", {}) | notes
    probe = {"httpGet": {"port": 80, "httpHeaders": [{"name": "X-Key", "value": "PLANTEDheader"}]}}
    secrets = {"env": [{"name": "GREETING", "value": "PLANTEDenv"}], "args": ["PLANTEDargs"], "livenessProbe": probe}
    pod = objects[-1]
    pod["spec"]["containers"][0] |= secrets  # every one of the objects shares this container
    pod["status"]["conditions"][0]["message"] = f"0/1 nodes are available: {SAID[0]}"
    about = {"kind": "Pod", "namespace": NAMESPACE, "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]}
    event = {"involvedObject": about, "type": "Warning", "reason": "FailedScheduling"}
    event["lastTimestamp"] = pod["metadata"]["creationTimestamp"]
    events = [thing("v1", "Event", f"e{n}", NAMESPACE, message=f"seen {text}", **event) for n, text in enumerate(SAID)]
    return [*objects, host, *events]


async def test_no_planted_secret_comes_out(slack, serve, tmp_path):
    async with running_shop(tmp_path) as shop:
        shop.api.add(*planted_objects())
        user = {"token": "PLANTEDkubeconfig"}
        write_kubeconfig(tmp_path / "kubeconfig", shop.api.url, NAME, user=user)
        broken = {f"helm-overrides/{NAME}/broken/custom-values.yaml": 'adminPass: PLANTEDnearby\nb: "PLANTEDopen\n'}
        twin = {"helm-overrides/other/cart/custom-values.yaml": VALUES}
        commit(shop.repo, {f"helm-overrides/{NAME}/cart/custom-values.yaml": VALUES, **broken, **twin})
        git(shop.repo, "commit", "--amend", "-qm", "Rotate to password=PLANTEDsubject\n\nPLANTEDbody")
        git(shop.repo, "remote", "add", "origin", "https://bot:PLANTEDremote@github.com/example/gitops.git")
        config = shop.config(slack, wait=0.2)
        config["slack"]["channels"] = {"C0ALERTS": {"alerts": True}}
        bot = await serve(config, PAGERDUTY_ROUTING_KEY=ROUTING_KEY, WHYPENDING_LOG_LEVEL="debug")

        thread = await slack.say(f"{QUESTION} password=PLANTEDquestion")
        (report,) = await slack.replies(thread)
        parts = ("events", "nodes", "values", "the decision path", "the diff")
        for text in (
            *(f"show {part}" for part in parts),
            "compare with other",
            "full report",
            "watch",
            "page the owner",
        ):
            await slack.say(text, thread=thread)
        await slack.command(f"{QUESTION} token=PLANTEDcommand")
        await slack.replies(await slack.say(f"why is broken pending on {NAME}?"))
        await slack.replies(await slack.say(f"what is pending on {NAME}?"))
        title = f"[FIRING:1] KubePodNotReady ({NAME} {NAMESPACE} cart-new-0 PLANTEDlabel warning)"
        await slack.replies(await slack.alert("C0ALERTS", attachments=[{"title": title}]))
        await slack.until(lambda: slack.pagerduty)
        await slack.reply_with(f"<@{FIRST}>", thread)
        await bot.idle()
        outputs = {"metrics": (await bot.get("/metrics"))[1]}
        # An alert waits in a row until it is read, and SQLite does not wipe what a row once held.
        files = "".join(path.read_text("latin-1") for path in tmp_path.glob("whypending.db*"))
        outputs["database"] = files.replace("PLANTEDlabel", "")
        with contextlib.closing(sqlite3.connect(tmp_path / "whypending.db")) as database:
            outputs["rows"] = "\n".join(database.iterdump())
        await bot.stop()

        # The commands do not know the routing key, which so stands for any word that has no secret's shape.
        for command in (
            ["ask", QUESTION],
            ["ask", QUESTION, "--format", "json"],
            ["explain", "--all-pending"],
            ["snapshot"],
        ):
            terminal = Bot(tmp_path, config, {})
            assert await (await terminal.spawn(*command)).wait() == 0, terminal.log.read_text()
            outputs[" ".join(command)] = terminal.log.read_text().replace(ROUTING_KEY, "")

    outputs["log"] = bot.log.read_text()
    outputs["slack"] = json.dumps([(p.first_text, p.text, p.blocks, p.files, p.metadata) for p in slack.said()])
    outputs["pagerduty"] = json.dumps([event | {"routing_key": ""} for event in slack.pagerduty])
    leaks = {name: set(re.findall(rf"PLANTED\w+|{BOT_TOKEN}|{APP_TOKEN}", text)) for name, text in outputs.items()}
    assert {name: found for name, found in leaks.items() if found} == {}

    # Each place was really read and shown.
    assert "Rotate to password=[redacted]" in report.body and "seen password=[redacted]" in report.body
    assert "https://github.com/example/gitops/blob/" in report.body
    assert "seen password=[redacted]" in outputs["database"] and "GREETING" in outputs["snapshot"]
    (patch,) = [file["content"] for post in slack.said() for file in post.files if file["name"].endswith(".patch")]
    assert "+tolerations:" in patch
