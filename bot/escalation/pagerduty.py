"""PagerDuty's Events API v2. We choose the dedup key, so that sending an event twice pages once.

Each call is one attempt: the delivery that makes it is tried again until it arrives.
"""

from collections.abc import Mapping
from typing import Any, Literal

import aiohttp

from bot import redact
from bot.config.environment import proxy_for

_MALFORMED = (400, 413)  # any other refusal may come from a proxy, and pass


class PagerDutyError(Exception):
    def __init__(self, cause: str, transient: bool) -> None:
        super().__init__(cause)
        self.transient = transient


class PagerDuty:
    def __init__(self, session: aiohttp.ClientSession, url: str, routing_key: str) -> None:
        self._session, self._url, self._routing_key = session, url, routing_key

    async def trigger(
        self,
        key: str,
        summary: str,
        source: str,
        details: Mapping[str, Any],
        link: str | None,
        severity: str = "critical",
    ) -> None:
        payload = {
            "summary": redact.text(summary)[:1024],
            "source": source,
            "severity": severity,
            "custom_details": details,
        }
        await self._send("trigger", key, payload=payload, client="whypending", links=[{"href": link}] if link else [])

    async def update(self, key: str, action: Literal["acknowledge", "resolve"]) -> None:
        await self._send(action, key)

    async def _send(self, action: str, key: str, **fields: Any) -> None:
        event = {"routing_key": self._routing_key, "event_action": action, "dedup_key": f"whypending-{key}"}
        event |= redact.strings(fields)
        timeout, proxy = aiohttp.ClientTimeout(10), proxy_for(self._url)
        try:
            async with self._session.post(self._url, json=event, timeout=timeout, proxy=proxy) as response:
                status = response.status
        except (aiohttp.ClientError, TimeoutError) as error:
            raise PagerDutyError(type(error).__name__, transient=True) from error
        if status >= 300:
            raise PagerDutyError(f"HTTP {status}", transient=status not in _MALFORMED)
