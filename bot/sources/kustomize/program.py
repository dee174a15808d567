"""The kustomize program, on a copy of the files that a build needs, with no plugins and nothing on its PATH."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Mapping

from bot.errors import InputError
from bot.model.raw import Raw
from bot.sources import process
from bot.sources.cache import Cache
from bot.sources.yaml.syntax import Document
from bot.sources.yaml.values import read_document

MAX_OUTPUT = 64 << 20
MAX_MEMORY = 2 << 30
_UNUSED = re.compile(r"^kind: (?:CustomResourceDefinition|(?:Cluster)?Role(?:Binding)?)$", re.M)


class Kustomize:
    def __init__(self, program: str, timeout: float) -> None:
        self._program, self._timeout = program, timeout
        self._builds: Cache[list[Raw]] = Cache(512)
        self._documents: Cache[Raw] = Cache(20_000)  # a small change leaves most of the output as it was

    def build(self, files: Mapping[str, bytes], folder: str) -> list[Raw]:
        digest = hashlib.sha256(folder.encode(errors="replace"))
        for path, content in files.items():
            digest.update(f"\0{path}\0{len(content)}\0".encode(errors="replace") + content)
        return self._builds.get(digest.digest(), lambda: self._objects(self._run(files, folder)))

    def _run(self, files: Mapping[str, bytes], folder: str) -> str:
        program = shutil.which(os.path.expanduser(self._program))
        if not program:
            raise InputError("kustomize is not installed: put it on PATH, or set repo.kustomize")
        try:
            with tempfile.TemporaryDirectory(prefix="whypending-kustomize-") as home:
                root = os.path.join(os.path.realpath(home), "repo")
                for path, content in files.items():
                    os.makedirs(os.path.dirname(os.path.join(root, path)), exist_ok=True)
                    with open(os.path.join(root, path), "wb") as file:
                        file.write(content)
                command = [os.path.abspath(program), "build", os.path.join(root, folder)]
                env = {"HOME": home, "TMPDIR": home, "PATH": os.path.join(home, "none"), "GOGC": "400"}
                with process.started(command, env, home, MAX_MEMORY) as child:
                    done = process.exchange(child, "kustomize", b"", self._timeout, MAX_OUTPUT)
        except OSError as error:
            raise InputError(f"cannot copy the kustomization to a temporary folder: {error.strerror}") from None
        if done.status:
            complaint = done.error[max(done.error.find("Error: "), 0) :].removeprefix("Error: ")
            raise InputError(f"kustomize build failed: {_without_documents(complaint.replace(f'{root}/', ''))}")
        return done.output.decode(errors="replace")

    def _objects(self, output: str) -> list[Raw]:
        documents = (text for text in output.split("\n---\n") if text.strip() and not _UNUSED.search(text))
        return [self._document(text.removesuffix("\n") + "\n") for text in documents]

    def _document(self, text: str) -> Raw:
        return self._documents.get(text, lambda: read_document("kustomize's output", Document(text, 0, 1)).data)


def _without_documents(complaint: str) -> str:
    """Kustomize quotes whole patches and objects, which may hold any secret."""
    return process.summary(re.sub(r'map\[.*\]|\{.*\}|patch: *".*', "…", complaint.partition("\n")[0]))
