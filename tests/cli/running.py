"""Runs commands on the recorded supply cluster."""

from pathlib import Path

from click.testing import CliRunner

from bot.cli.main import main

ROOT = Path(__file__).parents[2]
SUPPLY = "k8s-supply-prd-ase1"
SNAPSHOT = ROOT / f"tests/cases/{SUPPLY}.json.gz"


def run(*args):
    result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
    return result.exit_code, result.stdout, result.stderr


def values(repo, release, cluster=SUPPLY):
    return repo / f"helm-overrides/{cluster}/{release}/custom-values.yaml"


def ask(repo, text, snapshot=SNAPSHOT):
    return run("ask", text, "--repo", repo, "--snapshot", snapshot, "--format", "json")


def one_message(result):
    code, out, err = result
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    return err
