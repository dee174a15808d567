"""The settings that come from the environment: secrets, and what differs between replicas."""

from collections.abc import Mapping
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from msgspec import Struct

from bot.errors import InputError

SECRETS = (
    "SLACK_BOT_TOKEN",
    "SLACK_APP_TOKEN",
    "SLACK_SIGNING_SECRET",
    "PAGERDUTY_ROUTING_KEY",
    "WHYPENDING_DATABASE_URL",
)
_LOOPBACK = ("127.0.0.0/8", "::1")
_LEVELS = ("debug", "info", "warning", "error")


class Environment(Struct, frozen=True, kw_only=True):
    bot_token: str | None
    app_token: str | None
    signing_secret: str | None
    api_url: str | None
    database_url: str
    pagerduty_key: str | None
    host: str
    port: int | None
    clusters: tuple[str, ...] | None
    log_level: str

    def __repr__(self) -> str:
        return "Environment(...)"

    def require_slack(self) -> str:
        """The bot token. Raises InputError unless there is also a way to receive events."""
        if not self.bot_token:
            raise InputError("not set; it is the app's Bot User OAuth Token (xoxb-...)", "SLACK_BOT_TOKEN")
        if not self.app_token and not self.signing_secret:
            raise InputError("set SLACK_APP_TOKEN for Socket Mode, or SLACK_SIGNING_SECRET for HTTP")
        return self.bot_token


def read(variables: Mapping[str, str]) -> Environment:
    def get(name: str) -> str | None:
        value = variables.get(name, "").strip()  # a Secret made with echo ends in a newline
        if name.startswith("SLACK_") and not (value.isascii() and value.isprintable()):
            raise InputError("holds a character that no Slack setting has; paste it again", name)
        return value or None

    port, url, level = get("WHYPENDING_PORT"), get("SLACK_API_URL"), (get("WHYPENDING_LOG_LEVEL") or "info").lower()
    if port and port.startswith("tcp://"):
        port = None  # Kubernetes sets this for a Service named whypending
    if port and not (port.isdecimal() and len(port) < 6 and int(port) < 65536):
        raise InputError(f"expected a port number, found `{port[:40]}`", "WHYPENDING_PORT")
    if url and not url.startswith(("http://", "https://")):
        raise InputError("expected a URL such as https://slack.com/api/", "SLACK_API_URL")
    if level not in _LEVELS:
        raise InputError(f"expected one of {', '.join(_LEVELS)}", "WHYPENDING_LOG_LEVEL")
    return Environment(
        bot_token=get("SLACK_BOT_TOKEN"),
        app_token=get("SLACK_APP_TOKEN"),
        signing_secret=get("SLACK_SIGNING_SECRET"),
        api_url=url,
        database_url=get("WHYPENDING_DATABASE_URL") or "sqlite:///whypending.db",
        pagerduty_key=get("PAGERDUTY_ROUTING_KEY"),
        host=get("WHYPENDING_HOST") or "127.0.0.1",
        port=int(port) if port else None,
        clusters=tuple((get("WHYPENDING_CLUSTERS") or "").replace(",", " ").split()) or None,
        log_level=level.upper(),
    )


def proxy_for(url: str) -> str | None:
    """By HTTPS_PROXY, HTTP_PROXY and NO_PROXY. This machine is never reached through one."""
    address, proxies = urlsplit(url), getproxies()
    host = address.hostname or "localhost"
    exempt = proxies.get("no", "").replace("*.", ".").replace(",", " ").split()
    if (
        host == "localhost"
        or proxy_bypass(address.netloc)
        or any(_covers(entry, host) for entry in (*_LOOPBACK, *exempt))
    ):
        return None
    proxy = proxies.get(address.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _covers(entry: str, host: str) -> bool:
    """The forms that kubectl knows in NO_PROXY and Python does not: an address range, and `*.example.com`."""
    try:
        return ip_address(host) in ip_network(entry, strict=False)
    except ValueError:
        return entry == "*" or (entry.startswith(".") and host.endswith(entry.lower()))
