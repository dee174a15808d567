"""Makes room for a fleet's connections: each cluster holds one for each kind."""

import asyncio.sslproto
import resource

from bot.cluster.kinds import KINDS

FILES_PER_CLUSTER = sum(len(kind.namespaces) or 1 for kind in KINDS) + 1  # and one for the heartbeat
OTHER_FILES = 100  # Slack, the database, git and helm
HEADROOM = 4  # while a cache warms or reconnects, questions read the cluster directly
TLS_BUFFER_BYTES = 16 << 20  # for all connections together


def make_room(clusters: int) -> str | None:
    """Raises the soft limit of open files. Returns what is wrong when the hard limit is too low."""
    # asyncio gives each TLS connection a buffer of 256 KiB, which for 100 clusters is a gigabyte.
    share = TLS_BUFFER_BYTES // (max(clusters, 1) * FILES_PER_CLUSTER)
    asyncio.sslproto.SSLProtocol.max_size = min(max(share, 8 << 10), 256 << 10)

    needed = clusters * FILES_PER_CLUSTER + OTHER_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = HEADROOM * needed if hard == resource.RLIM_INFINITY else min(hard, HEADROOM * needed)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    if allowed >= needed:
        return None
    return (
        f"reading {clusters} clusters needs {needed} open files, but the hard limit is {hard}; raise it "
        "(`ulimit -n`, or LimitNOFILE for systemd), or share the clusters between replicas with WHYPENDING_CLUSTERS"
    )
