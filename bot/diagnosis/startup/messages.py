"""What the messages of kubelets, registries, network plugins and storage drivers are about."""

import re

from bot.diagnosis.capacity import agents
from bot.diagnosis.startup import platforms
from bot.model.causes import Cause
from bot.model.diagnosis import Phrase
from bot.model.objects import Node, Pod
from bot.model.raw import dig
from bot.model.snapshot import Snapshot
from bot.scheduler import claims
from bot.simulation import volumes

_NO_DRIVER = r"driver name (\S+) not found in the list|does not contain driver (\S+)"
# The first that matches counts. Each kind has its step in wording/startup.j2.
KINDS: dict[Cause | None, dict[str, str]] = {
    Cause.IMAGE_PULL: {
        "platform": platforms.MISMATCH,
        "signature": r"signature|Source image rejected",
        "rate": r"toomanyrequests|429 Too Many|rate limit|QPS exceeded",
        "never": r"ErrImageNeverPull|pull policy of Never",
        "disk": r"no space left",
        "login": r"unauthorized|denied|403 Forbidden|no basic auth|authorization failed",
        "trust": r"x509|HTTP response to HTTPS",
        "route": r"no such host|i/o timeout|connection refused|unreachable|deadline exceeded",
        "gone": r"not ?found|manifest unknown|InvalidImageName|invalid reference",
    },
    Cause.SANDBOX: {
        "conflict": r"already has an IP|\b(IP|address)\b.{0,80} already (in use|allocated|assigned|reserved)",
        "addresses": r"(assign|allocate) (an )?IP|no (more )?IPs? (is |are )?available|range is full|no free IP"
        r"|(no|insufficient|not enough|out of) (\w+ ){0,2}addresses|addresses .{0,20}exhausted|available addresses",
        "handler": r"no runtime for|RuntimeHandler .* not supported|failed to find runtime handler",
        "pause": r"sandbox image",
        "network": r"network|cni",
    },
    Cause.VOLUME_ATTACH: {
        "driver": _NO_DRIVER,
        "host_path": r"hostPath type check failed",
        "deleting": r"is marked for deletion",
        "local_path": r"NewMounter initialization failed .* path .* does not exist",
        "attached": r"Multi-Attach|already attached|VolumeInUse|RESOURCE_IN_USE",
        "limit": r"Maximum .*disks|maximum number of .*disks|Attachment ?Limit|max(imum)? .*volumes",
        "machine": r"disk type cannot be used|not compatible with|requires a VM size",
        "denied": r"UnauthorizedOperation|not authorized|AuthorizationFailed|PermissionDenied",
        "no_disk": r"InvalidVolume\.NotFound|Could not find disk|code = NotFound",
        "filesystem": r"fsck|bad superblock",
        "helper": r"mount\.<type> helper",
        "server": r"mount\.nfs|mount error\(|mount -t (nfs|cifs|efs)",
    },
}
THE_PODS_OWN = (
    *("gone", "platform", "signature", "never", "login"),
    *("host_path", "local_path", "no_disk", "filesystem", "attached", "deleting"),
)


def agent_faults(about: str, said: str, node: Node, snapshot: Snapshot) -> list[Phrase]:
    """Of the DaemonSet whose work the message misses."""
    if driver := re.search(_NO_DRIVER, said):
        return agents.faults(snapshot, agents.of_driver(snapshot, driver[1] or driver[2]), node)
    plugins = agents.named(snapshot, agents.NETWORK) if about in ("network", "addresses") else []
    return agents.faults(snapshot, plugins, node)


def attached_elsewhere(pod: Pod, snapshot: Snapshot) -> tuple[str, str] | None:
    """The other node to which a disk of the pod is still attached, and that node's state."""
    own = {claims.volume_name(claim) for claim in claims.claims_of(pod, snapshot) if not volumes.is_shareable(claim)}
    for attachment in snapshot.all("VolumeAttachment") if own else ():
        node = str(attachment.spec.get("nodeName"))
        if dig(attachment.spec, "source", "persistentVolumeName") in own and node != pod.node:
            info = snapshot.nodes.get(node)
            return node, "gone" if info is None else "not ready" if info.node.is_down else "ready"
    return None
