"""The Jinja environment. An operator's folder is searched before the bundled templates."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, TemplateError, TemplateSyntaxError

from bot.errors import InputError
from bot.paths import TEMPLATES


@contextmanager
def template_errors() -> Iterator[None]:
    """An operator's broken template is an input error, with its file and line."""
    try:
        yield
    except TemplateError as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.endswith(".j2")]
        place = (frames[-1].filename, frames[-1].lineno) if frames else ()
        raise InputError(f"the template is broken: {error.message}", *place) from error


@cache
def environment(override_dir: str | None = None) -> Environment:
    return Environment(
        loader=FileSystemLoader([*filter(None, [override_dir]), TEMPLATES]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


def check_syntax(override_dir: str) -> None:
    """Raises InputError for the first of an operator's templates that is broken."""
    if not Path(override_dir).is_dir():
        raise InputError("report.templates is not a folder", override_dir)
    for path in sorted(Path(override_dir).rglob("*.j2")):
        try:
            environment(override_dir).parse(path.read_text(encoding="utf-8"))
        except TemplateSyntaxError as error:
            raise InputError(f"the template is broken: {error.message}", str(path), error.lineno) from error
        except (OSError, UnicodeError) as error:
            raise InputError("the template cannot be read as UTF-8 text", str(path)) from error
