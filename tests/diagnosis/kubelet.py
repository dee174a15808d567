"""A pod that has a node and has not started."""

from tests.diagnosis.world import condition, on


def waiting(reason="ContainerCreating", message="", **more):
    container = {"name": "main", "image": "app:1", "state": {"waiting": {"reason": reason, "message": message}}}
    return {
        "phase": "Pending",
        "conditions": [condition("PodScheduled", "True")],
        "containerStatuses": [container],
        **more,
    }


def bound(world, status=None, values=None, name="app"):
    if name == "app":
        world.pool("web")
    return world.release(values or on("web"), ["web-0"], name, status=status or waiting())[0]
