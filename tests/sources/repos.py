"""Builds small repos and charts for the tests."""

import subprocess
from pathlib import Path
from textwrap import dedent
from typing import Any

from bot.config.repo import RepoConfig
from bot.sources.repo import Repo
from tests.lab.install import tool

OWN = "helm-overrides/prod/web/custom-values.yaml"


def write(root: Path, files: dict[str, str | bytes]) -> Path:
    root.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
    return root


def git(root: Path, *arguments: str, author: str = "First Author", stdin: bytes = b"") -> str:
    settings = (f"user.name={author}", "user.email=a@example.com", "commit.gpgsign=false", "core.autocrlf=false")
    command = ["git", "-C", str(root), *(part for setting in settings for part in ("-c", setting)), *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode().strip()


def commit(root: Path, files: dict[str, str | bytes], author: str = "First Author") -> str:
    write(root, files)
    if not (root / ".git").exists():
        git(root, "init", "-q", "-b", "main")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Change the values", author=author)
    return git(root, "rev-parse", "HEAD")


def repo(root: Path, *, working_tree: bool = False, **settings: Any) -> Repo:
    defaults = {"path": str(root), "cache_dir": str(root.parent / "cache"), "helm": "no-such-helm"}
    return Repo(RepoConfig(**defaults | settings), working_tree=working_tree)


def real_programs() -> dict[str, str]:
    return {name: str(tool(name)) for name in ("helm", "kustomize")}


def chart(folder: str, values: str = "", more: str = "", **templates: str) -> dict[str, str | bytes]:
    metadata = f"apiVersion: v2\nname: {folder.rpartition('/')[2]}\nversion: 1.0.0\n{more}"
    files = {f"{folder}/templates/{name}.yaml": text for name, text in templates.items()}
    return {f"{folder}/Chart.yaml": metadata, f"{folder}/values.yaml": values, **files}


def workload(name: str, pod: str, kind: str = "Deployment", resources: str = "{}", spec: str = "") -> str:
    """`pod` is the template's text for the pod's spec."""
    lines = "".join(f"      {line}\n" for line in dedent(pod).strip().splitlines())
    head = f"apiVersion: apps/v1\nkind: {kind}\nmetadata:\n  name: {name}\nspec:\n  {spec}\n  template:\n    spec:\n"
    return f"{head}{lines}      containers:\n        - name: main\n          resources: {resources}\n"


def application(name: str, spec: dict) -> dict:
    return {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": name}, "spec": spec}


def placed(scope: str) -> str:
    return "\n".join(f"{field}: {{{{ toJson {scope}.{field} }}}}" for field in ("nodeSelector", "tolerations"))
