"""A real `whypending serve` process, pointed at a Slack stand-in."""

import asyncio
import json
import os
import signal
import sys
from pathlib import Path

import aiohttp

from tests.lab.controlplane import free_port

COMMAND = str(Path(sys.executable).with_name("whypending"))


def clean_environment(folder: Path) -> dict[str, str]:
    """Without the developer's own tokens, proxies and clusters."""
    dropped = ("SLACK_", "WHYPENDING_", "PAGERDUTY_", "HTTP_PROXY", "HTTPS_PROXY", "KUBERNETES_")
    kept = {name: value for name, value in os.environ.items() if not name.upper().startswith(dropped)}
    return kept | {"KUBECONFIG": str(folder / "no-kubeconfig"), "XDG_CACHE_HOME": str(folder / "cache")}


class Bot:
    def __init__(self, folder: Path, config: dict, environment: dict[str, str]) -> None:
        self.folder, self.config, self.port = folder, config, free_port()
        self.environment = {"WHYPENDING_PORT": str(self.port), "WHYPENDING_CONFIG": f"{self.port}.yaml", **environment}
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / f"{self.port}.log"
        self.process: asyncio.subprocess.Process | None = None

    async def spawn(self, *arguments: str) -> asyncio.subprocess.Process:
        (self.folder / f"{self.port}.yaml").write_text(json.dumps(self.config))
        environment = clean_environment(self.folder) | self.environment
        with self.log.open("a") as log:
            self.process = await asyncio.create_subprocess_exec(
                COMMAND, *arguments, cwd=self.folder, env=environment, stdout=log, stderr=log
            )
        return self.process

    async def start(self) -> "Bot":
        process = await self.spawn("serve")
        async with asyncio.timeout(90):
            while (await self.get("/readyz"))[0] != 200:
                assert process.returncode is None, self.log.read_text()
                await asyncio.sleep(0.05)
        return self

    async def stop(self, how: signal.Signals = signal.SIGTERM) -> int | None:
        if self.process and self.process.returncode is None:
            self.process.send_signal(how)
        return await self.process.wait() if self.process else None

    async def kill(self) -> None:
        await self.stop(signal.SIGKILL)

    async def get(self, path: str) -> tuple[int, str]:
        try:
            async with aiohttp.ClientSession() as session, session.get(self.url + path) as response:
                return response.status, await response.text()
        except aiohttp.ClientError:
            return 0, ""

    async def metric(self, name: str) -> float:
        """`name` is without the prefix, and with its labels."""
        lines = (await self.get("/metrics"))[1].splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"whypending_{name} "))

    async def readiness(self, status: int, reason: str = "") -> None:
        """Returns once /readyz says this."""
        async with asyncio.timeout(60):
            while (found := await self.get("/readyz"))[0] != status or reason not in found[1]:  # noqa: ASYNC110
                await asyncio.sleep(0.1)

    async def idle(self) -> None:
        """Returns once nothing is being worked on, so that a test can tell that there will be no reply."""
        async with asyncio.timeout(60):
            quiet = 0
            while quiet < 3:
                quiet = quiet + 1 if "whypending_in_progress 0.0" in (await self.get("/metrics"))[1] else 0
                await asyncio.sleep(0.05)
