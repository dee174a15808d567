"""The keys under `repo` and `repos`."""

from bot.config.section import Seconds, Section

# The first repo's settings of these hold for the others too.
FOR_ALL_REPOS = ("argocd_cluster", "pull_charts", "helm", "kustomize", "helm_timeout_seconds", "cache_dir")


class ChartConfig(Section, frozen=True):
    """The chart of the releases that match, where no Application or HelmRelease names one."""

    releases: str = "*"  # a glob on RELEASE or CLUSTER/RELEASE
    path: str | None = None  # in the repo
    repo: str | None = None
    name: str | None = None
    version: str | None = None


class RepoConfig(Section, frozen=True):
    path: str | None = None
    url: str | None = None
    branch: str | None = None
    web_url: str | None = None  # for permalinks; default: from the remote
    refresh_seconds: Seconds = 60
    values: str = "helm-overrides/{cluster}/{release}/custom-values.yaml"
    storage_classes: str = "manifests/storageclass"
    external_secrets: str = "helm-overrides/{cluster}/external-secrets"
    charts: tuple[ChartConfig, ...] = ()
    argocd_cluster: str | None = None  # the hub: the configured cluster that holds the Applications
    pull_charts: bool = True
    helm: str = "helm"
    kustomize: str = "kustomize"
    helm_timeout_seconds: Seconds = 20
    cache_dir: str | None = None
