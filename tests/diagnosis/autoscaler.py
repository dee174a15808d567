"""The cluster autoscaler's status, in both its formats, and a pool for it to grow."""

from tests.diagnosis.world import on

YAML_STATUS = """time: 2026-03-01 11:59:50.1 +0000 UTC
autoscalerStatus: Running
clusterWide:
  health:
    status: Healthy
nodeGroups:
- name: eks-work-large-1a2b
  health:
    cloudProviderTarget: 1
    maxSize: 1
- name: eks-work-7f3c
  health:
    status: Healthy
    nodeCounts:
      registered:
        total: {size}
    cloudProviderTarget: {size}
    minSize: 0
    maxSize: {most}
  scaleUp:
    status: {state}
    lastTransitionTime: "2026-03-01T11:58:00Z"
  scaleDown:
    status: NoCandidates
"""
TEXT_STATUS = """Cluster-autoscaler status at 2026-03-01 11:59:50.1 +0000 UTC:
Cluster-wide:
  Health:      Healthy (ready=3 unready=0 notStarted=0 longNotStarted=0 registered=3 longUnregistered=0)
  ScaleUp:     NoActivity (ready=3 registered=3)

NodeGroups:
  Name:        eks-work-large-1a2b
  Health:      Healthy (ready=1 registered=1 longUnregistered=0 cloudProviderTarget=1 (minSize=0, maxSize=1))
  ScaleUp:     NoActivity (ready=1 cloudProviderTarget=1)

  Name:        eks-work-7f3c
  Health:      Healthy (ready=2 registered={size} cloudProviderTarget={size} (minSize=0, maxSize={most}))
               LastTransitionTime: 2026-02-01 10:00:00.1 +0000 UTC m=+1.1
  ScaleUp:     {state} (ready=2 cloudProviderTarget=2)
               LastTransitionTime: 2026-03-01 11:58:00.1 +0000 UTC m=+2.2
  ScaleDown:   NoCandidates (candidates=0)
"""


def full_pool(world, replicas=3):
    world.fill(world.pool("work"))
    world.pool("work-large", "a")
    return world.release(on("work", "3"), [None] * replicas)[0]


def status(world, text, size=2, most=6, state="NoActivity"):
    data = {"status": text.format(size=size, most=most, state=state)}
    world.add("ConfigMap", "cluster-autoscaler-status", "kube-system", data=data)
