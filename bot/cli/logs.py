"""One JSON object a line on standard error, redacted."""

import json
import logging
from collections.abc import Iterable
from datetime import UTC, datetime

from bot import redact


class JsonFormatter(logging.Formatter):
    def __init__(self, secrets: Iterable[str | None]) -> None:
        super().__init__()
        self._secrets = [secret for secret in secrets if secret and len(secret) >= 8]

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps({key: self._clean(str(value)) for key, value in entry.items() if value is not None})

    def _clean(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, redact.HIDDEN)
        return redact.text(text)


def configure(level: str, secrets: Iterable[str | None]) -> None:
    """Libraries stay at warnings: below that they print whole requests."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(secrets))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("bot").setLevel(level)
