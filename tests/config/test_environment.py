import subprocess
from pathlib import Path

import pytest

from bot.config.environment import read
from bot.errors import InputError


def test_values_as_kubernetes_hands_them_over():
    env = read({"SLACK_BOT_TOKEN": "xoxb-1\n", "WHYPENDING_PORT": "tcp://10.0.0.1:80", "WHYPENDING_CLUSTERS": "a, b"})
    assert (env.bot_token, env.port, env.clusters) == ("xoxb-1", None, ("a", "b"))
    assert "xoxb" not in repr(env)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("WHYPENDING_PORT", "http"),
        ("WHYPENDING_PORT", "70000"),
        ("SLACK_API_URL", "slack"),
        ("SLACK_BOT_TOKEN", "a\nb"),
    ],
)
def test_a_bad_value_names_its_variable(name, value):
    with pytest.raises(InputError, match=f"^{name}: "):
        read({name: value})


def test_a_token_without_a_way_to_receive_events():
    with pytest.raises(InputError, match="SLACK_APP_TOKEN for Socket Mode, or SLACK_SIGNING_SECRET"):
        read({"SLACK_BOT_TOKEN": "xoxb-1"}).require_slack()


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\n"), ("utf-8-sig", "\r\n")])
def test_the_example_loads_in_a_shell_as_an_editor_saves_it(tmp_path, encoding, newline):
    example = (Path(__file__).parents[2] / ".env.example").read_text()
    (tmp_path / ".env").write_text(example.replace("BOT_TOKEN=", "BOT_TOKEN=xoxb-1"), encoding, newline=newline)
    script = 'set -ea; . ./.env; printf %s "$SLACK_BOT_TOKEN"'
    done = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, timeout=60)
    assert (read({"SLACK_BOT_TOKEN": done.stdout.decode()}).bot_token, done.stderr) == ("xoxb-1", b"")
