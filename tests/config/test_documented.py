import re
from pathlib import Path

from msgspec import Struct

from bot.config import chat, environment, repo, schema
from bot.config.load import load

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "configuration.md").read_text()


def test_every_key_and_variable_is_in_the_manual():
    sections = [
        value
        for module in (chat, repo, schema)
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Struct)
    ]
    keys = {key for section in sections for key in getattr(section, "__struct_fields__", ())}
    variables = set(re.findall(r'get\("([A-Z_]+)"\)', Path(environment.__file__).read_text()))
    assert "wait_seconds" in keys and "SLACK_BOT_TOKEN" in variables
    in_backticks = " ".join(re.findall(r"`[^`\n]+`", " ".join(page.read_text() for page in DOCS.glob("*.md"))))
    assert (keys | variables) - set(re.findall(r"\w+", in_backticks)) == set()


def test_the_pages_examples_load(tmp_path):
    examples = re.findall(r"```yaml\n(.*?)```", PAGE, re.S)
    assert examples
    for example in examples:
        (tmp_path / "whypending.yaml").write_text(example)
        assert load(tmp_path / "whypending.yaml").slack.channels
