import pytest

from bot.escalation.pagerduty import PagerDuty, PagerDutyError
from tests.slack.fake_slack import FakeSlack


@pytest.fixture
async def server():
    async with FakeSlack() as fake:
        yield fake


@pytest.fixture
def pagerduty(server):
    return PagerDuty(server.session, f"{server.url}/v2/enqueue", "key")


async def test_a_long_summary_is_cut(server, pagerduty):
    await pagerduty.trigger("e1", "x" * 2000, "supply", {}, None)
    (event,) = server.pagerduty
    assert len(event["payload"]["summary"]) == 1024


async def test_a_bad_request_is_not_repeated(server, pagerduty):
    faults = ["400"]
    server.fault = lambda _: faults.pop() if faults else None
    with pytest.raises(PagerDutyError, match="HTTP 400"):
        await pagerduty.update("e1", "resolve")
    assert server.pagerduty == []
