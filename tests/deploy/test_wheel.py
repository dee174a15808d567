import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.lab
def test_the_wheel_holds_the_templates_and_the_demo(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "-o", tmp_path, ROOT], check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", wheel],
        check=True,
        capture_output=True,
    )
    script = "import bot.cli.main as m; print(m.__file__); m.main(['init'], standalone_mode=False); m.main(['demo'])"
    out = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path / "site", check=True, capture_output=True, text=True
    ).stdout
    assert out.startswith(str(tmp_path / "site"))
    assert "manifest_json=" in out
    assert "Layer 3 refusal" in out
