"""The helm program, in an environment that holds no plugins, no kubeconfig and none of the bot's secrets."""

import contextlib
import json
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakValueDictionary

from bot import redact
from bot.errors import InputError
from bot.model.raw import Raw
from bot.sources import process

MAX_OUTPUT = 64 << 20
MAX_MEMORY = 2 << 30
SLOTS = max(4, os.cpu_count() or 1)  # runs at once for one chart; a chart that hangs leaves room for the others
_FOR_PULLS = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "HELM_REGISTRY_CONFIG")
# At Go's default pace, a quarter of a small render's processor time goes to collecting the garbage of helm's start.
_COLLECT_LATE = {"GOGC": "400", "GOMEMLIMIT": "256MiB"}


class SchemaError(InputError):
    """The chart's values.schema.json refuses the values."""


class BusyError(InputError):
    """Helm was not run, which says nothing of the chart or the values."""


class Target(NamedTuple):
    name: str
    namespace: str
    kube_version: str
    validate: bool  # against the chart's schema


class Helm:
    def __init__(self, program: str, timeout: float) -> None:
        self._program, self._timeout = program, timeout
        self._slots = threading.BoundedSemaphore(3 * SLOTS)
        self._chart_slots: WeakValueDictionary[str, threading.BoundedSemaphore] = WeakValueDictionary()

    def require(self) -> str:
        found = shutil.which(os.path.expanduser(self._program))
        if not found:
            raise InputError("helm is not installed: put it on PATH, or set repo.helm")
        return os.path.abspath(found)

    def template(self, chart: str, target: Target, values: Raw) -> str:
        done = self._run(chart, _template(chart, target), stdin=as_yaml(values))
        if done.status and not target.validate and "unknown flag" in done.error:  # before Helm 3.16
            done = self._run(chart, _template(chart, target._replace(validate=True)), stdin=as_yaml(values))
        if done.status:
            cause = _complaint(done.error.replace(chart, "the chart"), values)
            refused = "specifications of the schema" in done.error
            raise SchemaError(cause) if refused else InputError(f"helm template failed: {cause}")
        return done.output.decode(errors="replace")

    def pull(self, repo: str, name: str, version: str, folder: str) -> None:
        source = ("--", f"{repo.rstrip('/')}/{name}") if repo.startswith("oci://") else (f"--repo={repo}", "--", name)
        done = self._run(repo, ("pull", f"--destination={folder}", f"--version={version}", *source), network=True)
        if done.status:
            raise InputError(_complaint(done.error, {}))

    def _run(
        self, chart: str, arguments: tuple[str, ...], stdin: bytes = b"", network: bool = False
    ) -> process.Finished:
        with contextlib.ExitStack() as stack:
            for slots in (self._chart_slots.setdefault(chart, threading.BoundedSemaphore(SLOTS)), self._slots):
                if not slots.acquire(timeout=self._timeout / 2):
                    raise BusyError("helm is busy with earlier runs that take long")
                stack.callback(slots.release)
            child = stack.enter_context(self._start(arguments, network))
            return process.exchange(child, os.path.basename(self._program), stdin, self._timeout, MAX_OUTPUT)

    @contextlib.contextmanager
    def _start(self, arguments: tuple[str, ...], network: bool) -> Iterator[process.Child]:
        command = [self.require(), *arguments]
        with tempfile.TemporaryDirectory(prefix="whypending-helm-") as home:
            env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": home, "TMPDIR": home, "KUBECONFIG": os.devnull}
            env |= {"HELM_PLUGINS": f"{home}/none", "HELM_NO_PLUGINS": "1", **_COLLECT_LATE}
            if network:
                env |= {name: value for name, value in os.environ.items() if name.upper() in _FOR_PULLS}
            with process.started(command, env, home, MAX_MEMORY) as child:
                yield child


def _template(chart: str, target: Target) -> tuple[str, ...]:
    options = [f"--namespace={target.namespace}", "--skip-tests", "--values=-"]
    # Some charts refuse to render a ServiceMonitor for a cluster that does not serve it.
    options += [f"--api-versions=monitoring.coreos.com/v1{kind}" for kind in ("", "/ServiceMonitor")]
    options += [f"--kube-version={target.kube_version}"] if target.kube_version else []
    options += [] if target.validate else ["--skip-schema-validation"]
    return "template", *options, "--", target.name, chart


def as_yaml(values: Raw) -> bytes:
    """JSON that YAML reads the same: it has no surrogate pairs, and takes some characters for line ends."""
    text = json.dumps(values, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda m: f"\\u{ord(m[0]):04x}", text).encode() + b"\n"


def _complaint(error: str, values: Raw) -> str:
    error = error[max(error.find("Error: "), 0) :].removeprefix("Error: ").partition("Use --debug flag")[0]
    return process.summary(redact.quoted_values(error, values).partition("\ngoroutine ")[0])
