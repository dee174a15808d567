"""A claim that waits for its provisioner, which has failed, is absent, or is only slow."""

from bot.diagnosis.case import GRACE_SECONDS, Subject
from bot.model.diagnosis import Finding, say
from bot.model.objects import Resource
from bot.model.raw import items
from bot.model.snapshot import Snapshot
from bot.scheduler import claims

PATIENCE_SECONDS = 5 * 60


def failure(subject: Subject, claim: Resource, within: float = float("inf")) -> Finding | None:
    events = [
        e for e in subject.snapshot.events_of(claim) if e.reason in ("ProvisioningFailed", "ProvisioningSucceeded")
    ]
    if not events or events[0].reason != "ProvisioningFailed" or subject.case.age(events[0].at) > within:
        return None
    said, name = events[0].message, claims.class_name(claim)
    if said.startswith("storageclass.storage.k8s.io") and said.endswith("not found"):
        if claims.class_of(claim, subject.snapshot):
            return None  # the class has been created since
        return Finding(
            "storage-class-missing",
            say("storage.class_said_missing", claim=claim.name, said=said),
            2,
            subject.keys.line_naming(name, "class"),
        )
    return Finding("provisioning-failed", say("storage.failed", claim=claim.name, name=name, said=said), shared=name)


def _is_registered(driver: str, snapshot: Snapshot) -> bool:
    on_nodes = (entry.get("name") for node in snapshot.all("CSINode") for entry in items(node.spec, "drivers"))
    return snapshot.get("CSIDriver", driver) is not None or driver in on_nodes


def note_if_absent(subject: Subject, storage_class: Resource) -> None:
    """For a claim that waits for its pod. Nothing has asked the driver yet, so this is no cause."""
    snapshot, driver = subject.snapshot, str(storage_class.spec.get("provisioner"))
    if "csi" in driver.split(".") and snapshot.knows("CSIDriver") and not _is_registered(driver, snapshot):
        subject.notes.append(say("notes.no_driver", driver=driver, name=storage_class.name))


def unanswered(subject: Subject, claim: Resource, storage_class: Resource) -> Finding:
    snapshot, provisioner = subject.snapshot, str(storage_class.spec.get("provisioner"))
    driver = claim.annotations.get("volume.kubernetes.io/storage-provisioner", provisioner)
    registered = _is_registered(driver, snapshot)
    started = next((e for e in snapshot.events_of(claim) if e.reason == "Provisioning"), None)
    users = [pod.created for pod in subject.unscheduled if claim.name in pod.claims]
    age = subject.case.age(max([claim.created, *users]))
    absent = not registered and started is None and (snapshot.knows("CSIDriver") or snapshot.knows("CSINode"))
    facts = {"claim": claim.name, "name": storage_class.name, "driver": driver, "age": age, "registered": registered}
    # Only a CSI driver registers itself, and a claim that is yet to be made has nothing to wait for.
    if absent and (age > GRACE_SECONDS or (not claim.uid and ".csi." in driver)):
        return Finding(
            "provisioner-absent",
            say("storage.no_provisioner", **facts),
            2,
            subject.keys.line_naming(storage_class.name, "class"),
            shared=driver,
        )
    if age <= PATIENCE_SECONDS:
        return Finding("", say("storage.provisioning", **facts))
    unheard = not started and any(e.reason == "ExternalProvisioning" for e in snapshot.events_of(claim))
    code = "provisioner-absent" if unheard else "provisioning-failed"
    return Finding(code, say("storage.silent", started=started is not None, **facts), shared=driver)
