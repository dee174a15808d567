"""What can be done to a cluster in a simulation."""

from msgspec import Struct

from bot.model.objects import Node, Owner, Pod, Resource
from bot.model.selectors import Labels
from bot.model.snapshot import NodeInfo


class Apply(Struct, frozen=True):
    """Creates or replaces an object. With `restart`, a workload rolls out even if its template is the same."""

    object: Resource | NodeInfo
    restart: bool = False


class Delete(Struct, frozen=True):
    object: Resource | Pod | Node


Change = Apply | Delete


class CreatePod(Struct, frozen=True):
    """A controller's request for a pod. A name that ends in a hyphen gets a suffix, as with `generateName`."""

    name: str
    owner: Owner
    labels: Labels = {}
    claims: tuple[Resource, ...] = ()  # from a StatefulSet's claim templates
    node: str = ""  # for a DaemonSet
    outdated: bool = False  # from the template of an earlier revision
