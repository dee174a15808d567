import gzip
import json
from pathlib import Path

import pytest

from bot.cluster.file import read_snapshot
from bot.scheduler.filters import Filters

FOLDER = Path(__file__).parents[1] / "cases" / "verdicts"


@pytest.mark.parametrize("name", ["v1.23.6-4", "v1.30.3-3", "v1.34.3-1", "v1.34.3-2"])
def test_every_cell_equals_the_real_schedulers(name):
    snapshot = read_snapshot(FOLDER / f"{name}.snapshot.json.gz")
    real = json.loads(gzip.decompress((FOLDER / f"{name}.verdicts.json.gz").read_bytes()))["pods"]
    ours = {
        pod.key: {node: sorted({r.plugin for r in found}) for node, found in Filters(pod, snapshot).verdicts().items()}
        for pod in snapshot.pending
        if not pod.node
    }
    assert ours == real
