import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.errors import InputError
from bot.model import report as r
from bot.model.release import Commit, Location
from bot.report.blocks import Blocks, Button, Menu
from tests.slack.rules import message_faults

URL = "https://git.example.com/gitops/blob/abc/values.yaml#L4"
LIVE = "<!channel> <@U0BOSS> <https://example.com|here> & ``` \x1e"


def report(text: str, count: int) -> r.Report:
    source = Location(text, 4, Commit("abc1234def", text, "2026-01-01T00:00:00Z", text), URL)
    step = r.StepRow(1, text, True, (text,) * count, (), proof=text, procedure=r.Reference(text), support_request=text)
    return r.Report(
        release=text,
        cluster=text,
        namespace=text,
        state="pending",
        headline=r.Headline(text, text, text),
        workloads=(r.WorkloadRow(text, "pending", 0, 2, None),) * count,
        causes=(r.CauseRow("taint", text, text, source, (text,) * count),) * count,
        next_step=step,
        other_steps=(step,) * count,
        readings=(text,) * count,
        notes=(text,) * count,
        values_file=source,
        checks=(r.CheckRow("a", "fail", text, text),) * 6,
        events=(r.EventRow(text, "1m", text, text, text),) * 5,
        nodes=(r.NodeRow(text, text, text, text, text, text),) * 5,
        pools=(r.PoolRow(text, True, 3, 0, (text,) * count),),
        references=(r.Reference(text, text),) * count,
    )


def test_the_only_link_is_to_the_repo_line():
    message = Blocks().report(report(LIVE, 2), [Button("pick", "v", LIVE)])
    assert set(re.findall(r"<([^|>]*)", json.dumps([message.text, message.blocks]))) == {URL}
    assert message_faults(message.text, message.blocks) == []


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.text("a <&`\n'é🔥", min_size=1, max_size=12), st.integers(1, 500), st.integers(1, 40))
def test_any_size_fits_and_keeps_every_section(unit, repeats, count):
    blocks = Blocks()
    controls = [Menu("pool", "id", ["a" * 100] * count), *[Button("pick", "v" * 300, "x" + unit * repeats)] * count]
    message = blocks.report(report("x" + unit * repeats, count), controls)
    for shown in (message, blocks.resolved(message)):
        assert message_faults(shown.text, shown.blocks) == []
        assert len(shown.text) <= 4000
    assert "*Recommended next" in json.dumps(message.blocks)


def test_a_patch_keeps_its_lines():
    patch = '--- a/x\n+++ b/x\n \n-a: 1 # it\'s\n+a: "2"'
    message = Blocks().say("detail", detail=r.Detail(("Apply this.",), patch))
    assert message.blocks[1]["text"]["text"] == f"```\n{patch}\n```"


def test_an_operator_overrides_one_message_and_the_report(tmp_path):
    (tmp_path / "slack").mkdir()
    (tmp_path / "slack/messages.j2").write_text("{% macro help() %}Ask in #platform.{% endmacro %}")
    (tmp_path / "slack/report.j2").write_text("Ours: {{ report.release }}")
    blocks = Blocks(str(tmp_path))
    assert blocks.say("help").text == "Ask in #platform."
    assert "limit of 3" in blocks.say("rate_limited", limit=3).text
    assert blocks.report(report("<!here>", 1)).text == "Ours: &lt;!here&gt;"


def test_a_broken_template_names_its_line(tmp_path):
    (tmp_path / "slack").mkdir()
    (tmp_path / "slack/report.j2").write_text("fine\n{% if %}")
    with pytest.raises(InputError, match=r"report\.j2:2: "):
        Blocks(str(tmp_path)).prepare()
