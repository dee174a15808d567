image:
  repository: ""  # required: where you pushed the build of deploy/Dockerfile
  tag: ""         # default: the chart's appVersion
imagePullSecrets: []

# The name of a Secret whose keys become environment variables: SLACK_BOT_TOKEN, SLACK_APP_TOKEN or
# SLACK_SIGNING_SECRET, and as needed WHYPENDING_DATABASE_URL and PAGERDUTY_ROUTING_KEY.
existingSecret: whypending

# whypending.yaml. Required.
config: {}

# sqlite: one replica, on a volume. postgresql: any number, with WHYPENDING_DATABASE_URL in the Secret.
database: sqlite
replicas: 1
persistence:
  size: 1Gi
  storageClass: ""  # default: the cluster's; "-" for none

# Serve only these clusters, and leave the others to other installations that share the database.
clusters: []

# The name of a Secret with the key `config`, mounted as the kubeconfig.
kubeconfigSecret: ""

# For a repo.url over SSH.
ssh:
  keySecret: ""   # the name of a Secret with a deploy key under `ssh-privatekey`
  knownHosts: ""  # the git host's public keys, as `ssh-keyscan HOST` prints them

serviceAccount:
  annotations: {}
  bind: true  # when a cluster has in_cluster, bind the roles of deploy/rbac.yaml to this release's service account

resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 2Gi}

podLabels: {}
podAnnotations: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
nodeSelector: {}
tolerations: []
priorityClassName: ""
