"""A real Prometheus scrapes a real bot under deploy/alerts.yaml."""

import asyncio
import contextlib
import json
import re
from pathlib import Path

import aiohttp
import pytest

from tests.lab import install
from tests.lab.controlplane import free_port
from tests.serve.pages.shop import NAME, PAGERDUTY, page

RULES = Path(__file__).parents[3] / "deploy" / "alerts.yaml"


@contextlib.asynccontextmanager
async def prometheus(folder, target):
    program = install._environment("prometheus", ("prometheus=2.34.0",), ("prometheus",)) / "prometheus"
    config = {"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "rule_files": [str(RULES)]}
    config["scrape_configs"] = [{"job_name": "whypending", "static_configs": [{"targets": [target]}]}]
    (folder / "prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    process = await asyncio.create_subprocess_exec(
        program, f"--web.listen-address={address}", "--log.level=error", cwd=folder
    )

    async def until_alerting(*names):
        """Waits until exactly these rules are pending or firing, and every rule has been evaluated without error."""
        async with asyncio.timeout(120), aiohttp.ClientSession() as session:
            while process.returncode is None:
                await asyncio.sleep(0.3)
                with contextlib.suppress(aiohttp.ClientError):
                    async with session.get(f"http://{address}/api/v1/rules", raise_for_status=True) as response:
                        rules = (await response.json())["data"]["groups"][0]["rules"]
                    alerting = {rule["name"] for rule in rules if rule["alerts"]}
                    if alerting == set(names) and all(rule["health"] == "ok" for rule in rules):
                        return
        raise AssertionError("Prometheus did not start")

    try:
        yield until_alerting
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


@pytest.mark.lab
async def test_the_rules_are_quiet_until_there_is_trouble(slack, serve, shop, tmp_path):
    await shop.set("cart", "pending")
    config = shop.config(slack)
    config["clusters"][NAME]["owners"] = []
    bot = await serve(config, **PAGERDUTY)
    async with prometheus(tmp_path, bot.url.removeprefix("http://")) as until_alerting:
        await until_alerting()
        exposed = set(re.findall(r"^whypending_\w+", (await bot.get("/metrics"))[1], re.M))
        assert set(re.findall(r"whypending_\w+", RULES.read_text())) <= exposed

        slack.fault = lambda method: "400" if method == "pagerduty" else None
        await page(slack, "cart")
        await until_alerting("WhypendingPageRefused")
        slack.revoke_token()
        await slack.say("help")
        await until_alerting("WhypendingPageRefused", "WhypendingNotReady", "WhypendingSlackRefusesCalls")
