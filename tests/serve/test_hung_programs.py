"""A helm that never ends holds up no other question, and does not outlive the bot."""

import asyncio
import os
import signal

import pytest

from tests.serve import recorded
from tests.serve.process import Bot
from tests.serve.recorded import SUPPLY

RELEASES = ("grafana", "keda", "superset", "cert-manager", "metrics-server", "celery-workers")


@pytest.fixture
def hanging(tmp_path):
    """A config whose helm notes its process id and then sleeps."""
    helm = tmp_path / "helm"
    helm.write_text(f"#!/bin/sh\necho $$ >> {tmp_path}/pids\nexec sleep 600\n")
    helm.chmod(0o755)
    (tmp_path / "pids").touch()
    config = recorded.config()
    config["repo"] |= {"helm": str(helm), "helm_timeout_seconds": 600}
    return config


async def started(folder, count):
    async with asyncio.timeout(60):
        while len(pids := (folder / "pids").read_text().split()) < count:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    return pids


def assert_gone(folder):
    for pid in (folder / "pids").read_text().split():
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)


async def test_other_questions_are_answered_and_a_stop_ends_it(slack, serve, hanging, tmp_path):
    bot = await serve(hanging)
    stuck = [await slack.say(f"why is {name} pending on supply") for name in RELEASES]
    await started(tmp_path, 4)
    assert "Pod state" in (await slack.replies(await slack.say("what is pending on central?")))[0].body
    assert not any(map(slack.said, stuck))
    await bot.stop()
    assert_gone(tmp_path)


async def test_a_signal_to_ask_ends_it(hanging, tmp_path):
    (tmp_path / "scratch").mkdir()
    bot = Bot(tmp_path, hanging, {"TMPDIR": str(tmp_path / "scratch")})
    await bot.spawn("ask", f"why is grafana pending on {SUPPLY}")
    await started(tmp_path, 2)
    assert await bot.stop() == 128 + signal.SIGTERM
    assert_gone(tmp_path)
    assert (bot.log.read_text(), list((tmp_path / "scratch").iterdir())) == ("", [])
