"""Whatever the diagnosis can say has its wording and its runbook section."""

import re
from pathlib import Path

from bot.model.causes import Cause

ROOT = Path(__file__).parents[2]


def test_every_phrase_in_the_source_has_its_block():
    source = "\n".join(path.read_text() for path in (ROOT / "bot").rglob("*.py"))
    keys = set(re.findall(r'\bsay\(\s*"(\w+)\.(\w+)"', source))
    assert len(keys) > 100
    missing = [key for key in keys if f"block {key[1]} %" not in (ROOT / f"templates/wording/{key[0]}.j2").read_text()]
    assert missing == []


def test_every_cause_has_a_runbook_section():
    assert set(Cause) == set(re.findall(r"(?m)^### (\S+)$", (ROOT / "docs/runbook.md").read_text()))
