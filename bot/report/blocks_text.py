"""Templates to Slack's mrkdwn. Every value is escaped unless a filter here made it, so none can mention or link."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, TemplateSyntaxError
from markupsafe import Markup, escape

from bot import redact
from bot.errors import InputError
from bot.report.templates import environment

SECTION, CONTEXT = "\x1e", "\x1f"  # begin a block; no value can hold them
BUTTONS = "\x1d"  # where the buttons go; Slack may fold what follows
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069]")
_ID = re.compile(r"[A-Z][A-Z0-9_]+")


def _value(value: Any) -> Any:
    if isinstance(value, Markup):
        return value
    return "" if value is None else _CONTROL.sub("", str(value)).replace("```", "'''").replace("\n", " ")


def _code(value: Any) -> Markup:
    text = " ".join(_value(redact.text(str(value))).replace("`", "'").split())
    return Markup("`{}`").format(text if len(text) <= 400 else f"{text[:399]}…") if text else Markup()


def _pre(value: Any) -> Markup:
    text = _CONTROL.sub("", str(value)).replace("```", "'''").strip("\n")
    return Markup("```\n{}\n```").format(text) if text else Markup()


def _link(label: Any, url: str | None) -> Markup:
    """The label alone when there is no web address."""
    text = escape(_value(label))
    if not url or len(url) > 1000 or not url.startswith(("https://", "http://")) or redact.text(url) != url:
        return text
    return Markup("<{}|{}>").format(quote(url, safe="%/:=&?#+,@~"), text.replace("|", "¦"))


def _mention(id: str) -> Markup:
    if not _ID.fullmatch(id):
        return _code(id)
    return Markup({"S": "<!subteam^{}>", "C": "<#{}>", "G": "<#{}>"}.get(id[0], "<@{}>")).format(id)


def _duration(seconds: float) -> str:
    for size, unit in ((3600, "h"), (60, "min")):
        if seconds >= size:
            return f"{round(seconds / size, 1):g} {unit}"
    return f"{seconds:g} s"


def _clock(moment: str) -> str:
    try:
        return f"{datetime.fromisoformat(moment):%Y-%m-%d %H:%M:%S %Z}"
    except ValueError:
        return moment


@cache
def _environment(override_dir: str | None) -> Environment:
    overlay = environment(override_dir).overlay(autoescape=True, finalize=_value)
    filters: dict[str, Callable[..., Any]] = {"code": _code, "pre": _pre, "link": _link, "mention": _mention}
    overlay.filters = overlay.filters | filters | {"duration": _duration, "clock": _clock}
    overlay.globals = {
        **overlay.globals,
        "section": Markup(SECTION),
        "context": Markup(CONTEXT),
        "buttons": Markup(BUTTONS),
    }
    return overlay


def prepare(override_dir: str | None) -> None:
    try:
        for name in ("report", "messages"):
            _environment(override_dir).get_template(f"slack/{name}.j2")
    except TemplateSyntaxError as error:
        raise InputError(str(error.message), error.filename, error.lineno) from error


def page(name: str, override_dir: str | None, **values: Any) -> str:
    return _as_slack_escapes(_environment(override_dir).get_template(f"slack/{name}.j2").render(**values))


def phrase(name: str, override_dir: str | None, /, **values: Any) -> str:
    """A macro of slack/messages.j2. An operator's copy of that file need hold only the macros that it changes."""
    macro = getattr(_environment(override_dir).get_template("slack/messages.j2").module, name, None)
    macro = macro or getattr(_environment(None).get_template("slack/messages.j2").module, name)
    return _as_slack_escapes(str(macro(**values)))


def _as_slack_escapes(text: str) -> str:
    """Slack decodes only &amp; &lt; and &gt;."""
    return text.replace("&#39;", "'").replace("&#34;", '"').strip("\n ")
