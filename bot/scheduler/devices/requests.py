"""What a ResourceClaim asks for. Equal for the claims of all replicas, so that they are judged once."""

from msgspec import Struct

from bot.model import podspec, selectors
from bot.model.raw import Raw, dig, items, mapping
from bot.model.selectors import Toleration

CLAIM, TEMPLATE, CLASS = "ResourceClaim", "ResourceClaimTemplate", "DeviceClass"
SLICE, TAINT_RULE = "ResourceSlice", "DeviceTaintRule"


class Choice(Struct, frozen=True, cache_hash=True):
    """A request's `exactly`, or one of its `firstAvailable`, which is named `request/choice`."""

    name: str
    device_class: str
    count: int | None = 1  # None for all the devices that match
    selectors: tuple[str, ...] = ()
    admin: bool = False
    tolerations: tuple[Toleration, ...] = ()
    capacity: tuple[tuple[str, int], ...] = ()
    derives: bool = False  # it has derivedAttributes


class Constraint(Struct, frozen=True):
    attribute: str
    distinct: bool
    requests: tuple[str, ...]

    def covers(self, choice: Choice) -> bool:
        return not self.requests or choice.name in self.requests or choice.name.partition("/")[0] in self.requests


class Ask(Struct, frozen=True, cache_hash=True):
    requests: tuple[tuple[Choice, ...], ...]
    constraints: tuple[Constraint, ...] = ()

    @property
    def choices(self) -> list[Choice]:
        return [choice for request in self.requests for choice in request]


def expressions(holder: Raw) -> tuple[str, ...]:
    return tuple(str(dig(selector, "cel", "expression") or "") for selector in items(holder, "selectors"))


def _choice(name: str, raw: Raw) -> Choice:
    return Choice(
        name,
        raw.get("deviceClassName") or "",
        None if raw.get("allocationMode") == "All" else int(raw.get("count") or 1),
        expressions(raw),
        bool(raw.get("adminAccess")),
        tuple(map(selectors.toleration, items(raw, "tolerations"))),
        tuple(podspec.amounts(mapping(raw, "capacity", "requests")).items()),
        bool(raw.get("derivedAttributes")),
    )


def ask(spec: Raw) -> Ask:
    return Ask(
        tuple(
            tuple(_choice(f"{raw.get('name')}/{one.get('name')}", one) for one in items(raw, "firstAvailable"))
            or (_choice(raw.get("name") or "", mapping(raw, "exactly") or raw),)
            for raw in items(spec, "devices", "requests")
        ),
        tuple(
            Constraint(
                raw.get("matchAttribute") or raw.get("distinctAttribute") or "",
                "distinctAttribute" in raw,
                tuple(raw.get("requests") or ()),
            )
            for raw in items(spec, "devices", "constraints")
        ),
    )
