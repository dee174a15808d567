import gzip
import json
from pathlib import Path

import pytest

from bot.cluster.file import read_snapshot
from bot.scheduler.filters import Filters

FOLDER = Path(__file__).parents[1] / "cases" / "verdicts"
NAMES = sorted(str(path.relative_to(FOLDER)).partition(".snapshot")[0] for path in FOLDER.rglob("*.snapshot.json.gz"))


@pytest.mark.parametrize("name", NAMES)
def test_every_cell_equals_the_real_schedulers(name):
    snapshot = read_snapshot(FOLDER / f"{name}.snapshot.json.gz")
    real = json.loads(gzip.decompress((FOLDER / f"{name}.verdicts.json.gz").read_bytes()))["pods"]
    ours = {
        pod.key: {node: sorted({r.plugin for r in found}) for node, found in Filters(pod, snapshot).verdicts().items()}
        for pod in snapshot.pending
        if not pod.node
    }
    assert [(pod, node) for pod in real for node in real[pod] if ours[pod][node] != real[pod][node]] == []
    assert ours.keys() == real.keys()
