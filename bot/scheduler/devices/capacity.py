"""How much of a device's capacity a request consumes."""

from collections.abc import Mapping

from bot.model import quantity
from bot.model.raw import Raw, mapping


def _rounded(asked: int | None, capacity: Raw) -> int | None:
    """Upwards, by the device's requestPolicy. None when the policy allows nothing so large."""
    policy = mapping(capacity, "requestPolicy")
    if asked is None:
        return quantity.parse(policy.get("default") or capacity.get("value") or 0)
    if values := policy.get("validValues"):
        return next((value for value in map(quantity.parse, values) if value >= asked), None)
    bounds = {key: quantity.parse(value) for key, value in mapping(policy, "validRange").items()}
    least, step = bounds.get("min", 0), bounds.get("step") or 1
    amount = least + -(-max(asked - least, 0) // step) * step
    return amount if amount <= bounds.get("max", amount) else None


def consumed(device: Raw, asked: Mapping[str, int]) -> dict[str, int] | str:
    """Of each capacity, or else the name of the one that even an unused device has too little of."""
    capacities, found = mapping(device, "capacity"), {}
    for name in {**asked, **capacities}:
        amount = _rounded(asked.get(name), capacities[name]) if name in capacities else None
        if amount is None or amount > total(device, name):
            return name
        found[name] = amount
    return found


def total(device: Raw, name: str) -> int:
    return quantity.parse(mapping(device, "capacity", name).get("value") or 0)
