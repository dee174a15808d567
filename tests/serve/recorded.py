"""The recorded clusters as a bot's config, and a way to make one of their releases recover."""

import copy
import gzip
import json
from pathlib import Path

CASES = Path(__file__).parents[1] / "cases"
SUPPLY, CENTRAL, ORDERS = "k8s-supply-prd-ase1", "k8s-central-prd-ase1", "db-orders-prd-ase1"
FIRST, SECOND, GROUP = "U0FIRST", "U0SECOND", "S0ONCALL"
GRAFANA = "why is grafana pending on supply"


def config(**sections) -> dict:
    clusters = {name: {"snapshot": str(CASES / f"{name}.json.gz")} for name in (SUPPLY, CENTRAL, ORDERS)}
    clusters[SUPPLY]["owners"] = [FIRST, SECOND]
    return {"repo": {"path": str(CASES / "repo")}, "clusters": clusters, **sections}


def document(cluster: str) -> dict:
    return json.loads(gzip.decompress((CASES / f"{cluster}.json.gz").read_bytes()))


def superset_running(folder: Path) -> str:
    """The supply cluster once the `analytics` pool, which superset asks for, has been made."""
    snapshot = document(SUPPLY)
    items = snapshot["items"]
    node = copy.deepcopy(
        next(item for item in items if item["metadata"].get("labels", {}).get("dedicated") == "monitoring")
    )
    node["metadata"] |= {"name": "analytics-1", "uid": "analytics-1"}
    node["metadata"]["labels"] |= {"dedicated": "analytics", "kubernetes.io/hostname": "analytics-1"}
    node["spec"]["taints"] = []
    ready = [{"type": kind, "status": "True"} for kind in ("PodScheduled", "Ready")]
    for item in items:
        if item["metadata"]["name"].startswith("superset") and item["kind"] == "Pod":
            item["spec"]["nodeName"] = "analytics-1"
            item["status"] = {"phase": "Running", "conditions": ready}
        elif item["metadata"]["name"].startswith("superset") and item["kind"] in ("Deployment", "ReplicaSet"):
            counts = ("replicas", "readyReplicas", "availableReplicas", "updatedReplicas")
            item["status"] = dict.fromkeys(counts, item["spec"]["replicas"])
    snapshot["items"] = [node, *(item for item in items if item["kind"] != "Event")]
    path = folder / "recovered.json"
    path.write_text(json.dumps(snapshot))
    return str(path)
