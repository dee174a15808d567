"""Where the default scheduler's behaviour differs between releases: one switch a row, on from that minor version."""

import math
from functools import cache

from msgspec import Struct


class Features(Struct, frozen=True):
    spread_skips_excluded_nodes: bool
    spread_skips_excluded_nominees: bool
    counts_inline_disks: bool
    spread_inclusion_policies: bool
    spread_min_domains: bool
    spread_match_label_keys: bool
    spread_empty_selector_counts_none: bool
    volume_checks_in_prefilter: bool
    skips_idle_affinity: bool
    disks_always_migrated: bool
    read_write_once_pod: bool
    zone_labels_interchangeable: bool
    zero_requests_always_fit: bool
    sidecars: bool
    affinity_match_label_keys: bool
    counts_volume_attachments: bool
    pod_level_resources: bool
    sidecar_host_ports: bool
    skips_unsound_device_pools: bool
    mends_extended_resources: bool
    devices_as_extended_resources: bool
    node_declared_features: bool
    resize_counts_largest_total: bool
    volume_hostname_is_node_name: bool


SINCE = {
    "spread_skips_excluded_nodes": 24,
    "spread_skips_excluded_nominees": 25,
    "counts_inline_disks": 25,
    "spread_inclusion_policies": 26,
    "spread_min_domains": 27,
    "spread_match_label_keys": 27,
    "spread_empty_selector_counts_none": 27,
    "volume_checks_in_prefilter": 27,
    "skips_idle_affinity": 27,
    "disks_always_migrated": 27,
    "read_write_once_pod": 27,
    "zone_labels_interchangeable": 28,
    "zero_requests_always_fit": 27,
    "sidecars": 29,
    "affinity_match_label_keys": 31,
    "counts_volume_attachments": 32,
    "pod_level_resources": 34,
    "sidecar_host_ports": 34,
    "skips_unsound_device_pools": 35,
    "mends_extended_resources": 35,
    "devices_as_extended_resources": 36,
    "node_declared_features": 36,
    "resize_counts_largest_total": 37,
}
# From 1.27 a bound volume's hostnames were taken for the only node names to try (kubernetes/kubernetes#125398).
# For each minor version, the patch release that mends it.
HOSTNAME_BUG_UNTIL = {27: math.inf, 28: math.inf, 29: 11, 30: 7, 31: 3}
OLDEST, NEWEST = 23, 37  # the range that is modelled; docs/figures.md says which were compared with a running scheduler


@cache
def features(minor: int | None, patch: int | None = None) -> Features:
    """An unknown version is taken for the newest."""
    return Features(
        **{name: minor is None or minor >= since for name, since in SINCE.items()},
        volume_hostname_is_node_name=(99 if patch is None else patch) < HOSTNAME_BUG_UNTIL.get(minor or 0, 0),
    )
