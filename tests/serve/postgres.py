"""A real PostgreSQL on a loopback port."""

import contextlib
import os
import pwd
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psycopg

from tests.lab.controlplane import free_port
from tests.lab.install import tool


@contextlib.contextmanager
def postgres() -> Iterator[str]:
    """Yields its URL."""
    with tempfile.TemporaryDirectory(prefix="whypending-pg-") as name:
        folder, programs, as_user = Path(name), tool("postgres").parent, {}
        if os.geteuid() == 0:  # it will not run as root, and nobody else can read root's cache
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            programs = _install(folder / "prefix")
            as_user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        options = {"cwd": folder, "env": {"LC_ALL": "C", "TZ": "UTC0"}, **as_user}
        made = subprocess.run(
            [programs / "initdb", "-D", "data", "-U", "bot", "-A", "trust", "-E", "UTF8", "--no-sync"],
            capture_output=True,
            text=True,
            **options,
        )
        assert made.returncode == 0, made.stderr
        port = free_port()
        url = f"postgresql://bot@127.0.0.1:{port}/postgres"
        command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        with (folder / "log").open("w") as log, subprocess.Popen(command, stderr=log, **options) as server:
            try:
                while not _answers(url):
                    assert server.poll() is None, (folder / "log").read_text()
                    time.sleep(0.1)
                yield url
            finally:
                server.send_signal(signal.SIGINT)


def _answers(url: str) -> bool:
    try:
        psycopg.connect(url, connect_timeout=5).close()
    except psycopg.OperationalError:
        return False
    return True


def _install(prefix: Path) -> Path:
    """Its programs have their prefix compiled in, so a copy would not do."""
    command = ["micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", "postgresql"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return prefix / "bin"
