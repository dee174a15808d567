"""Installs the real programs that the lab tests run, from conda-forge, on first use."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

TOOLS = ("kubernetes-client=1.34.3", "etcd", "kubernetes-helm=4.2.0", "postgresql")
RENDERERS = ("kustomize=5.8.1", "helmfile=1.5.2")
VERSIONS = ("1.34.3", "1.30.3", "1.24.3", "1.23.6")


def tool(name: str) -> Path:
    """helm, kustomize, helmfile, kubectl, etcd, postgres, initdb and whatever else their packages hold."""
    if name in ("kustomize", "helmfile"):
        return _environment("renderers", RENDERERS, ("kustomize", "helmfile")) / name
    path = _environment("tools", TOOLS, ("helm", "kubectl", "etcd", "postgres")) / name
    if not path.exists():
        raise RuntimeError(f"{name} is not among the lab's tools in {path.parent}")
    return path


def server(version: str) -> Path:
    """The folder that holds kube-apiserver, kube-scheduler and kube-controller-manager."""
    if version not in VERSIONS:
        raise RuntimeError(f"The lab has no Kubernetes {version}: choose one of {', '.join(VERSIONS)}")
    programs = ("kube-apiserver", "kube-scheduler", "kube-controller-manager")
    return _environment(version, (f"kubernetes-server={version}",), programs)


def _environment(name: str, packages: tuple[str, ...], programs: tuple[str, ...]) -> Path:
    home = Path(os.environ.get("WHYPENDING_LAB") or Path.home() / ".cache" / "whypending-lab").absolute()
    home.mkdir(parents=True, exist_ok=True)
    prefix, unfinished = home / name, home / f"{name}.unfinished"
    with (home / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if unfinished.exists() or not all((prefix / "bin" / program).exists() for program in programs):
            micromamba = shutil.which("micromamba")
            if not micromamba:
                raise RuntimeError(f"The lab installs {' '.join(packages)} with micromamba: put micromamba on PATH")
            print(f"Installing {' '.join(packages)} in {prefix}", file=sys.stderr)
            unfinished.touch()
            shutil.rmtree(prefix, ignore_errors=True)
            command = [micromamba, "create", "-y", "-p", str(prefix), "-c", "conda-forge", *packages]
            done = subprocess.run(command, capture_output=True, text=True, timeout=1800)
            if done.returncode:
                raise RuntimeError(f"micromamba could not install {' '.join(packages)}:\n{done.stderr[-2000:]}")
            unfinished.unlink()
    return prefix / "bin"


if __name__ == "__main__":
    try:
        tool("helm")
        tool("kustomize")
        server("1.34.3")
        server("1.23.6")
    except RuntimeError as error:
        sys.exit(str(error))
