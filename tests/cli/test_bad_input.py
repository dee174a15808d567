"""A file that cannot be used gets one message, which names it."""

import gzip

from tests.cli.running import SNAPSHOT, SUPPLY, ask, one_message, run, values


def test_broken_yaml(repo):
    values(repo, "redis").write_text("a: 1\nnodeSelector: [\n")
    message = one_message(ask(repo, "why is redis Pending on supply?"))
    assert f"helm-overrides/{SUPPLY}/redis/custom-values.yaml:" in message


def test_a_corrupt_snapshot(repo, tmp_path):
    (tmp_path / "cut.json.gz").write_bytes(gzip.compress(b'{"items": [' * 50)[:-9])
    assert "cut.json.gz" in one_message(ask(repo, "why is redis Pending on supply?", tmp_path / "cut.json.gz"))


def test_a_bad_config(repo, tmp_path):
    (tmp_path / "bad.yaml").write_text("repo:\n  pth: x\n")
    assert "bad.yaml:2" in one_message(run("ask", "why is redis Pending on supply?", "--config", tmp_path / "bad.yaml"))


def test_a_broken_template(repo, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/report.md.j2").write_text("fine\n{{ report.nonesuch }}")
    (tmp_path / "whypending.yaml").write_text("report:\n  templates: own\n")
    result = run("ask", "why is redis Pending on supply?", "--repo", repo, "--snapshot", SNAPSHOT)
    assert "report.md.j2:2" in one_message(result)
