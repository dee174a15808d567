"""A snapshot file's bytes to JSON documents, whatever its compression, encoding and syntax."""

import gzip
import io
import re
import zlib
from pathlib import Path

import msgspec

from bot import text
from bot.cluster.kinds.trim import MAX_DEPTH
from bot.errors import InputError

MAX_BYTES = 512 << 20  # decompressed; `whypending snapshot` needs about 300 MB for 150,000 pods
MAX_YAML_BYTES = 128 << 20
MAX_RATIO = 300  # beyond the first 32 MiB; real snapshots compress 10 to 60 times
_CHUNK = 8 << 20
_LOG = re.compile(r"^==== START logs for ([^\n]+) ====.*?(?:==== END logs for \1 ====|\Z)", re.MULTILINE | re.DOTALL)
Document = dict[str, msgspec.Raw]
_DOCUMENTS = msgspec.json.Decoder(Document | list[msgspec.Raw])


def read(path: Path) -> list[Document]:
    file = str(path)
    content = _cleaned(path)
    first = re.search(rb"\S", content)
    if not first:
        raise InputError("the snapshot is empty", file)
    try:
        if re.compile(rb'\{\s*["}]|\[').match(content, first.start()):
            found = _json(content, file)
        else:
            found = _yaml(content, file)
    except RecursionError:
        raise InputError(f"the snapshot is nested more than {MAX_DEPTH} levels deep", file) from None
    # A bare array is taken as a List's items.
    return [d if isinstance(d, dict) else {"items": msgspec.Raw(msgspec.json.encode(d))} for d in found]


def _too_large(file: str, limit: int = MAX_BYTES, remedy: str = "") -> InputError:
    cause = f"the snapshot is too large: the limit is {limit >> 20} MiB{remedy}"
    return InputError(f"{cause}; `whypending snapshot` writes a smaller one", file)


def _content(path: Path) -> bytes:
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise _too_large(str(path))
        with path.open("rb") as file:
            chunks = [file.read(size)]
            while chunk := file.read(_CHUNK):  # a pipe has no size
                chunks.append(chunk)
                if len(chunks) * _CHUNK > MAX_BYTES:
                    raise _too_large(str(path))
    except OSError as error:
        raise InputError(f"the snapshot cannot be read: {error.strerror}", str(path)) from None
    content = b"".join(chunks)
    return _gunzip(content, str(path)) if content[:2] == b"\x1f\x8b" else content


def _gunzip(packed: bytes, file: str) -> bytes:
    """Measured first, so that a bomb is refused without being held."""
    size, source = 0, io.BytesIO(packed)
    try:
        with gzip.GzipFile(fileobj=source) as stream:
            first = chunk = stream.read(_CHUNK)
            while chunk:
                size += len(chunk)
                if size > min(MAX_BYTES, max(32 << 20, MAX_RATIO * source.tell())):
                    raise _too_large(file, remedy=f" once decompressed, and {MAX_RATIO} times the compressed size")
                chunk = stream.read(_CHUNK)
        return first if size == len(first) else gzip.decompress(packed)
    except (OSError, EOFError, zlib.error) as error:
        cause = "it is cut short" if isinstance(error, EOFError) else str(error)
        raise InputError(f"the snapshot's gzip data is corrupt: {cause}", file) from None


def _cleaned(path: Path) -> bytes:
    """UTF-8, without the marks of files that were joined, and without the logs in `kubectl cluster-info dump`."""
    # As for kubectl, a stray byte is no fault: it is most likely in a message or a log.
    content = text.decode(_content(path), str(path), errors="replace").replace("\ufeff", "")
    if "==== START logs for " in content:
        content = _LOG.sub(lambda log: "\n" * log[0].count("\n"), content)
    return content.encode()


def _json(content: bytes, file: str) -> list[Document | list[msgspec.Raw]]:
    """One document, or several one after another, as `cat` of two files gives."""
    found: list[Document | list[msgspec.Raw]] = []
    start, view = 0, memoryview(content)
    while True:
        try:
            return [*found, _DOCUMENTS.decode(view[start:])]
        except msgspec.DecodeError as error:
            at = re.search(r" \(byte (\d+)\)", str(error))
            if at and "trailing characters" in str(error):
                end = start + int(at[1]) - 1
                found.append(_DOCUMENTS.decode(view[start:end]))
                start = end + 3 * content.startswith(b"---", end)
                continue
            cause = str(error).removeprefix("JSON is malformed: ").replace(at[0] if at else "", "")
            cause = "it is cut short" if "truncated" in cause else cause
            line = content.count(b"\n", 0, start + int(at[1]) if at else len(content.rstrip())) + 1
            raise InputError(f"the snapshot is not valid JSON: {cause}", file, line) from None


def _yaml(content: bytes, file: str) -> list[Document | list[msgspec.Raw]]:
    from bot.cluster import yaml_documents

    if len(content) > MAX_YAML_BYTES:
        raise _too_large(file, MAX_YAML_BYTES, " for YAML")
    found = yaml_documents.documents(content, file, "snapshot")
    if not found or not all(isinstance(document, dict | list) for document in found):
        raise InputError("this is not a snapshot: expected what `kubectl get -o json` or `-o yaml` prints", file)
    return [_DOCUMENTS.decode(msgspec.json.encode(document)) for document in found]
