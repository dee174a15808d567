"""Packaged charts: pulled once into the cache, and read in memory, so that no name in one touches the disk."""

import gzip
import hashlib
import io
import os
import re
import tarfile
import tempfile
import time
import zlib
from pathlib import Path

from bot import redact
from bot.errors import InputError
from bot.sources.cache import Cache
from bot.sources.git.tree import inside
from bot.sources.helm.program import Helm
from bot.sources.install import ChartRef

MAX_BYTES = 100 << 20  # unpacked; Helm's own limit
RANGE_SECONDS = 3600  # how long a version range stays resolved


def unpack(name: str, archive: bytes) -> dict[str, bytes]:
    files = {}
    try:
        plain = gzip.GzipFile(fileobj=io.BytesIO(archive)).read(MAX_BYTES + 1)
        if len(plain) > MAX_BYTES:
            raise InputError(f"unpacks to more than the limit of {MAX_BYTES >> 20} MiB", name)
        with tarfile.open(fileobj=io.BytesIO(plain), mode="r:") as tar:
            for member in tar:
                path = inside(member.name.partition("/")[2])
                if path and member.isfile() and not member.issparse() and (content := tar.extractfile(member)):
                    files[path] = content.read()
    except (OSError, EOFError, tarfile.TarError, zlib.error):
        raise InputError("is not a chart archive", name) from None
    return files


def epoch(version: str) -> int:
    """Constant for an exact version; for a range it moves on when the range should be resolved again."""
    return 0 if re.fullmatch(r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?", version) else int(time.time() // RANGE_SECONDS)


class Archives:
    def __init__(self, helm: Helm, cache_dir: Path, may_pull: bool) -> None:
        self._may_pull = may_pull
        self._helm, self._folder = helm, cache_dir / "charts"
        self._pulled: Cache[bytes] = Cache(64)

    def get(self, chart: ChartRef) -> bytes:
        return self._pulled.get((chart, epoch(chart.version)), lambda: self._pull(chart))

    def _pull(self, chart: ChartRef) -> bytes:
        title = redact.text(f"the chart {chart.name} {chart.version or '(latest)'} from {chart.repo}")
        if not chart.repo.startswith(("https://", "http://", "oci://")) or not re.fullmatch(r"\w[\w./-]*", chart.name):
            raise InputError(f"cannot pull {title}: the repository must be an https:// or oci:// address")
        kept = self._folder / f"{hashlib.sha256(repr(chart).encode()).hexdigest()[:32]}.tgz"
        try:
            if not self._may_pull:
                raise InputError("repo.pull_charts is off")
            if not kept.exists() or (epoch(chart.version) and time.time() - kept.stat().st_mtime > RANGE_SECONDS):
                self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
                with tempfile.TemporaryDirectory(dir=self._folder) as folder:
                    self._helm.pull(chart.repo, chart.name, chart.version, folder)
                    for pulled in Path(folder).iterdir():
                        os.replace(pulled, kept)
            return kept.read_bytes()
        except (InputError, OSError) as error:
            if isinstance(error, InputError) and kept.exists():
                return kept.read_bytes()
            raise InputError(f"cannot pull {title}: {error}") from None
