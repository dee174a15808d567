"""A pod's device claims: what is wrong with a claim itself, and why the nodes of a pool cannot serve it."""

import re

from bot.diagnosis.blockers import Blocked, Held
from bot.diagnosis.capacity import device_supply
from bot.diagnosis.context import Context
from bot.diagnosis.findings import Gap, Note, Observations, about_a_name
from bot.inventory import names
from bot.model import selectors
from bot.model.causes import Cause
from bot.model.diagnosis import Finding, say
from bot.model.fields import Field
from bot.model.node_index import NodeSet
from bot.model.objects import Pod, Resource
from bot.model.raw import KeyPath, dig, walk
from bot.model.snapshot import Snapshot
from bot.scheduler import versions
from bot.scheduler.devices import claims
from bot.scheduler.devices.allocator import STAGES
from bot.scheduler.devices.requests import CLAIM, CLASS, TEMPLATE
from bot.scheduler.plugins.dynamic_resources import (
    AllocatedElsewhere,
    AllocationError,
    ClaimFault,
    DynamicResources,
    NotOffered,
    TooFewDevices,
)
from bot.simulation.new_nodes import Growth

BLAMED = r"cannot allocate all claims|resourceclaim|device class|allocate devices|DynamicResources|cannot fit resource"


def plugin_for(pod: Pod, snapshot: Snapshot) -> DynamicResources:
    return DynamicResources(pod, snapshot, versions.features(snapshot.minor))


def explains_silence(pod: Pod, snapshot: Snapshot) -> bool:
    """The scheduler gives no verdict on a pod that lacks a claim, nor while it waits for a driver."""
    found = (claim for _, claim in claims.of_pod(pod, snapshot))
    return any(isinstance(claim, claims.Unusable) or claims.unmet_conditions(claim) for claim in found)


def of_claims(context: Context, pod: Pod) -> Observations:
    """What holds on every node."""
    plugin = plugin_for(pod, context.snapshot)
    yield from (_fault(context, pod, plugin, fault) for fault in plugin.faults if isinstance(fault, ClaimFault))
    for claim in plugin.allocated:
        if (unmet := claims.unmet_conditions(claim)) and pod.name in claims.users(claim):
            drivers = sorted({str(value) for path, value in walk(claim.status) if path[-1] == "driver"})
            phrase = say("devices.preparing", claim=claim.name, conditions=unmet, drivers=drivers)
            yield Finding(Cause.DEVICE_CLAIM, phrase, opaque=True)


def in_doubt(context: Context, pod: Pod, fitting: NodeSet, said: str) -> Observations:
    """For a pod that the filters pass on `fitting`. Where the model cannot tell, the scheduler's word stands."""
    plugin = context.filters.devices
    if plugin is None or not fitting:
        return
    doubt = plugin.doubt(fitting)
    why = doubt and say("devices.doubt", why=doubt.why, detail=doubt.detail)
    timed_out = "timed out trying to allocate" in said
    if timed_out or (why and re.search(BLAMED, said, re.I)):
        named = [entry.claim or entry.template for entry in pod.spec.devices] or list(plugin.classes)
        phrase = say("devices.undecided", claims=named, said=said, why=why, timed_out=timed_out)
        yield Finding(Cause.DEVICE_CLAIM, phrase, opaque=True)
    elif why:
        yield Note(why)
        yield Gap(why)


def _fault(context: Context, pod: Pod, plugin: DynamicResources, fault: ClaimFault) -> Finding:
    snapshot, entry = context.snapshot, fault.entry
    kind = {"no_class": CLASS, "no_template": TEMPLATE, "unmade": TEMPLATE}.get(fault.why, CLAIM)
    present = sorted(one.name for one in snapshot.all(kind, "" if kind == CLASS else pod.namespace))
    fields = context.fields_naming(fault.name, "resourceClaimName", "resourceClaimTemplateName")
    is_absent = fault.why in ("absent", "no_template", "no_class")
    meant = names.meant(fault.name, present) if is_absent and (fields or kind == CLASS) else None
    refusals = (event.message for event in snapshot.events_of(pod) if event.reason == "FailedResourceClaimCreation")
    phrase = say(
        f"devices.{fault.why}",
        name=fault.name,
        kind=kind,
        namespace=pod.namespace,
        holder=f"{TEMPLATE}/{entry.template}" if entry.template else f"{CLAIM}/{entry.claim}",
        generated=not entry.claim,
        present=present,
        meant=meant,
        elsewhere=sorted(one.namespace for one in snapshot.all(kind) if one.name == fault.name),
        other_kind=snapshot.get(CLAIM if kind == TEMPLATE else TEMPLATE, fault.name, pod.namespace) is not None,
        said=next(refusals, ""),
    )
    if kind == CLASS:
        position = [own for own, _ in plugin.open].index(entry)
        return Finding(Cause.DEVICE_CLAIM, phrase, _written(plugin, position, fault.name)[1], shared=fault.name)
    return about_a_name(Finding(Cause.DEVICE_CLAIM, phrase), fields, meant)


def _written(plugin: DynamicResources, position: int, text: str) -> tuple[str, Field | None]:
    """The object in which people wrote an ask, and its field that holds this text."""
    if position >= len(plugin.open):
        return "", None
    entry, claim = plugin.open[position]
    kind, name = (TEMPLATE, entry.template) if entry.template else (CLAIM, claim.name)
    inside: KeyPath = ("spec", "spec") if entry.template else ("spec",)
    paths = (path for path, value in walk(claim.spec) if value == text)
    return f"{kind}/{name}", next((Field(kind, name, claim.namespace, (*inside, *path)) for path in paths), None)


def on_the_pool(blocked: Blocked, held: Held, growth: Growth) -> Finding:
    """Of several reasons, the one on the node that comes closest."""
    plugin, first = blocked.filters.devices, held.rejections[0]
    assert plugin is not None
    if short := [rejection.short for rejection in held.rejections if isinstance(rejection, TooFewDevices)]:
        best = max(short, key=lambda one: [*STAGES, None].index(one.stage))
        asks = plugin.asks(blocked.snapshot.index.first(held.nodes))
        facts = device_supply.facts(blocked, held.nodes, best)
        holder, field = _written(plugin, best.claim, str(facts["expression"] or best.request[0].device_class))
        rules = [(rule.attribute, rule.distinct) for rule in asks[best.claim].constraints] if holder else []
        phrase = say("devices.short", holder=holder, constraints=rules, growth=growth, **facts)
        return Finding(Cause.DEVICE_CLAIM, phrase, field if facts["why"] == "selector" else None)
    if isinstance(first, AllocationError):
        return _error(plugin, first)
    if isinstance(first, NotOffered):
        phrase = say("devices.not_offered", resource=first.resource, pool=blocked.pool)
        return Finding(Cause.RESOURCE_NOT_ADVERTISED, phrase)
    assert isinstance(first, AllocatedElsewhere)
    return _elsewhere(blocked, next(claim for claim in plugin.allocated if claim.name == first.claim))


def _error(plugin: DynamicResources, error: AllocationError) -> Finding:
    aborted = error.aborted
    obstacle, device = aborted.obstacle, aborted.device
    holder, field = _written(plugin, aborted.claim, obstacle.detail if obstacle else aborted.choice.device_class)
    phrase = say(
        "devices.error",
        why=aborted.why,
        holder=f"{CLASS}/{aborted.choice.device_class}" if obstacle and obstacle.stage == "class" else holder,
        request=aborted.choice.name,
        expression=obstacle and obstacle.detail,
        error=obstacle and obstacle.failure and obstacle.failure.error,
        device=device and "/".join(device.id),
        attributes=sorted({name for _, _, name in device.values}) if device else [],
        node=error.node,
    )
    return Finding(Cause.DEVICE_CLAIM, phrase, field)


def _elsewhere(blocked: Blocked, claim: Resource) -> Finding:
    terms = selectors.node_terms(dig(claim.status, "allocation", "nodeSelector")) or ()
    nodes = blocked.snapshot.nodes
    usable = [name for name, info in nodes.items() if any(not term.unmet(name, info.node.labels) for term in terms)]
    phrase = say(
        "devices.elsewhere",
        claim=claim.name,
        nodes=sorted(usable),
        needs=[str(rule) for term in terms for rule in (*term.fields, *term.expressions)],
        users=claims.users(claim),
        inside=bool(blocked.nodes & blocked.snapshot.index.of(usable)),
        pool=blocked.pool,
    )
    field = next(iter(blocked.context.fields_naming(claim.name, "resourceClaimName")), None)
    return Finding(Cause.DEVICE_CLAIM, phrase, field)
