"""Slices, classes and claims, as the bodies of their objects."""

DRIVER = "gpu.example.com"
CARD = f'device.attributes["{DRIVER}"]'


def selectors(*expressions) -> list[dict]:
    return [{"cel": {"expression": expression}} for expression in expressions]


CLASS = {"selectors": selectors(f'device.driver == "{DRIVER}"')}


def card(number=0, model="L4", memory="24Gi", attributes=None, **more) -> dict:
    attributes = {"model": {"string": model}, "index": {"int": number}} | (attributes or {})
    return {"name": f"gpu-{number}", "attributes": attributes, "capacity": {"memory": {"value": memory}}, **more}


def published(node, *devices, slices=1, **more) -> dict:
    pool = {"name": node, "generation": 1, "resourceSliceCount": slices}
    return {"driver": DRIVER, "nodeName": node, "pool": pool, "devices": list(devices), **more}


def asking(*expressions, constraints=(), **more) -> dict:
    exactly = {"deviceClassName": "gpu", "selectors": selectors(*expressions), **more}
    return {"devices": {"requests": [{"name": "main", "exactly": exactly}], "constraints": list(constraints)}}


def holding(node, number, user, **more) -> dict:
    """The status of an allocated claim."""
    result = {"request": "main", "driver": DRIVER, "pool": node, "device": f"gpu-{number}", **more}
    there = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]}
    allocation = {"devices": {"results": [result]}, "nodeSelector": there}
    return {"allocation": allocation, "reservedFor": [{"resource": "pods", "name": user}]}
