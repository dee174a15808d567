namespace: projectcontour
replicaCount: 2
nodeSelector:
  dedicated: contour-internal-0
tolerations:
- key: dedicated
  operator: Equal
  value: contour-internal-0
  effect: NoSchedule
resources:
  requests:
    cpu: 100m
    memory: 128Mi
