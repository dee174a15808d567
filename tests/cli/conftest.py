import shutil

import pytest

from tests.cli.running import ROOT


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(ROOT / "tests/cases/repo", tmp_path / "repo")
