from bot.slack.scopes import SCOPES
from tests.slack.fake_slack import MANIFEST


def test_the_manifest_asks_for_the_scopes_that_doctor_checks():
    assert sorted(MANIFEST["oauth_config"]["scopes"]["bot"]) == sorted(SCOPES)
