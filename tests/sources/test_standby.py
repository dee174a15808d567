"""Helm is started ahead of a fix's render, and gives what a fresh one would."""

import subprocess
import threading

import pytest

from bot.config.repo import ChartConfig, RepoConfig
from bot.model.raw import dig
from bot.model.release import FileEdit
from bot.sources import standby
from bot.sources.repo import Repo
from tests.lab.install import tool
from tests.sources.repos import OWN, chart, placed, workload, write

pytestmark = pytest.mark.lab
OTHER = OWN.replace("/web/", "/api/")


@pytest.fixture
def children(monkeypatch):
    started, real = [], subprocess.Popen

    def record(command, **options):
        child = real(command, **options)
        if "template" in command:
            started.append(child)
        return child

    monkeypatch.setattr(subprocess, "Popen", record)
    return started


@pytest.fixture
def checkout(tmp_path):
    files = {OWN: "", OTHER: "", **chart("charts/app", a=workload("{{ .Release.Name }}", placed(".Values")))}
    settings = {"helm": str(tool("helm")), "charts": (ChartConfig(path="charts/app"),)}
    return Repo(RepoConfig(path=str(write(tmp_path, files)), **settings), expect_fixes=True).checkout()


def fixed(checkout, release):
    manifest = (
        checkout.render(release, [FileEdit(release.file, ("nodeSelector",), {"pool": "b"})]).workloads[0].manifest
    )
    return manifest.name, dig(manifest.spec, "template", "spec", "nodeSelector")


def test_the_fix_is_rendered_by_the_helm_that_waits(checkout, children):
    release = checkout.release("prod", "web")
    assert [child.returncode for child in children] == [0, 0, None]
    assert fixed(checkout, release) == ("web", {"pool": "b"})
    checkout.release("prod", "web")
    assert [child.returncode for child in children] == [0, 0, 0]


def test_one_that_waits_for_another_release_is_not_used(checkout, children):
    web, api = checkout.release("prod", "web"), checkout.release("prod", "api")
    assert [child.returncode is None for child in children].count(True) == 1
    assert [fixed(checkout, release) for release in (web, api)] == [("web", {"pool": "b"}), ("api", {"pool": "b"})]


def test_one_that_has_died_is_not_used(checkout, children):
    release = checkout.release("prod", "web")
    children[-1].kill()
    children[-1].wait()
    assert fixed(checkout, release) == ("web", {"pool": "b"})


def test_one_that_nobody_takes_is_ended(checkout, children, monkeypatch):
    monkeypatch.setattr(standby, "WAIT_SECONDS", 0.01)
    before = set(threading.enumerate())
    release = checkout.release("prod", "web")
    for timer in set(threading.enumerate()) - before:
        timer.join()
    assert children[-1].returncode == -9
    assert fixed(checkout, release) == ("web", {"pool": "b"})
