import asyncio
import json
import sys

import pytest

from bot.cluster.client import credentials
from bot.cluster.sources import Clusters
from bot.config.schema import ClusterConfig
from bot.errors import UnreachableError
from tests.cluster.fake_api import refusal


def plugin(script):
    return {
        "exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": ["-c", script]}
    }


def counting_plugin(path, **status):
    """Issues token-1, token-2 and so on."""
    return plugin(
        f"import json; f = open({str(path)!r}, 'a+'); f.write('x'); f.seek(0)\n"
        f"print(json.dumps({{'status': {{'token': f'token-{{len(f.read())}}', **{json.dumps(status)}}}}}))"
    )


async def test_a_refused_credential_is_renewed_once_for_all_requests(api, connect, tmp_path):
    async def only_the_second(request):
        return None if request.headers["Authorization"] == "Bearer token-2" else refusal(401)

    api.fault = only_the_second
    assert (await connect(user=counting_plugin(tmp_path / "runs")).source("lab").snapshot()).unread == {}
    assert (tmp_path / "runs").read_text() == "xx"


async def test_an_expired_credential_is_renewed_before_it_is_refused(api, connect, tmp_path):
    source = connect(user=counting_plugin(tmp_path / "runs", expirationTimestamp="2001-01-01T00:00:00Z")).source("lab")
    snapshot = await source.snapshot()
    used = {request.headers["Authorization"] for request in api.requests}
    await asyncio.sleep(1.1)  # any credential is used for at least a second
    await source.with_events(snapshot, ["shop"])
    assert api.requests[-1].headers["Authorization"] not in used


@pytest.mark.parametrize(
    ("user", "said"),
    [
        (
            plugin("raise SystemExit('log in again: password=hunter2')"),
            r"status 1: log in again: password=\[redacted\]",
        ),
        (plugin("print('hunter2')"), "printed no credential"),
        (plugin("import time; time.sleep(600)"), "the credential plugin did not answer"),
        ({"exec": {"command": "no-such-plugin"}}, "no-such-plugin cannot be run"),
        ({"token": "hunter2\nand more"}, "malformed"),
    ],
)
async def test_credentials_that_fail(connect, impatient, user, said):
    with pytest.raises(UnreachableError, match=said) as raised:
        await connect(user=user).source("lab").snapshot()
    assert "hunter2" not in str(raised.value)


async def test_in_a_pod(monkeypatch, tmp_path):
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "6443")
    context = credentials.in_cluster()
    assert (context.cluster["server"], context.user) == ("https://[::1]:6443", {"tokenFile": str(tmp_path / "token")})
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST")
    clusters = Clusters({"here": ClusterConfig(in_cluster=True)})
    with pytest.raises(UnreachableError, match="this is not a pod"):
        await clusters.source("here").snapshot()
    await clusters.close()


async def test_a_plugin_that_has_just_failed_is_not_run_for_each_request(connect, tmp_path, monkeypatch):
    runs = tmp_path / "runs"
    failing = plugin(f"open({str(runs)!r}, 'a').write('x'); raise SystemExit('log in again')")
    for seconds, expected in ((600, "x"), (0, "xxx")):
        monkeypatch.setattr("bot.cluster.client.api.RETRY_CREDENTIALS_SECONDS", seconds)
        source = connect(user=failing).source("lab")
        for _ in range(2):
            with pytest.raises(UnreachableError, match="log in again"):
                await source.probe()
        assert runs.read_text() == expected
