"""One conversation on a Slack that somebody else wrote, so that our stand-in and the bot cannot share a mistake."""

import asyncio
import shutil
import subprocess
from pathlib import Path

import aiohttp
import pytest

from tests.lab.controlplane import free_port
from tests.lab.install import tool
from tests.serve import recorded
from tests.serve.process import Bot

CHANNEL = "C000000001"


@pytest.fixture
def launcher():
    home = tool("helm").parents[2] / "emulate-0.12.2"
    if not (home / "node_modules" / ".package-lock.json").exists():
        home.mkdir(exist_ok=True)
        subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", home, "emulate@0.12.2"], check=True)
    return shutil.copy(Path(__file__).with_name("emulator.mjs"), home)


@pytest.mark.lab
async def test_a_question_and_a_follow_up(launcher, tmp_path):
    port = free_port()
    api = f"http://127.0.0.1:{port}/api/"
    variables = {"SLACK_API_URL": api, "SLACK_BOT_TOKEN": "xoxb-bot", "SLACK_SIGNING_SECRET": "emulator-secret"}
    bot = Bot(tmp_path, recorded.config(), variables)
    emulator = await asyncio.create_subprocess_exec(
        "node", launcher, str(port), f"{bot.url}/slack/events", stdout=subprocess.PIPE
    )
    try:
        assert await emulator.stdout.readline() == b"listening\n"
        await bot.start()
        async with (
            aiohttp.ClientSession(headers={"Authorization": "Bearer xoxp-person"}) as person,
            asyncio.timeout(90),
        ):

            async def call(method, **fields):
                async with person.post(api + method, data={"channel": CHANNEL, **fields}) as response:
                    return await response.json()

            async def thread(ts, count):
                while len(messages := (await call("conversations.replies", ts=ts))["messages"]) < count:  # noqa: ASYNC110
                    await asyncio.sleep(0.1)
                return messages

            ts = (await call("chat.postMessage", text="<@U0BOT> why is contour-internal-0 Pending on supply?"))["ts"]
            assert "dedicated: contour-internal-0" in str((await thread(ts, 2))[1]["blocks"])
            await call("chat.postMessage", text="full report", thread_ts=ts)
            assert (await thread(ts, 4))[3]["files"][0]["name"].endswith(".md")
    finally:
        await bot.kill()
        emulator.kill()
        await emulator.wait()
