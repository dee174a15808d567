"""Argo CD, Flux and External Secrets. Helm values, repo addresses and templates are left out: they hold secrets."""

from bot.cluster.kinds.fields import Flag, Many, Map, Named, Object, Part, Reference, Status, Text, Time


class Helm(Part):
    releaseName: Text = None


class Source(Part):
    path: Text = None
    chart: Text = None
    targetRevision: Text = None
    helm: Helm | None = None


class SyncPolicy(Part):
    automated: Map = None


class ApplicationSpec(Part):
    destination: Map = None
    syncPolicy: SyncPolicy | None = None
    source: Source | None = None
    sources: Many[Source] = None


class Sync(Part):
    status: Text = None
    revision: Text = None


class Operation(Part):
    phase: Text = None
    message: Text = None
    startedAt: Time = None
    finishedAt: Time = None


class ApplicationStatus(Status):
    sync: Sync | None = None
    health: Map = None
    operationState: Operation | None = None
    reconciledAt: Time = None


class Application(Object):
    spec: ApplicationSpec | None = None
    status: ApplicationStatus | None = None


class HelmReleaseSpec(Helm):
    suspend: Flag = None
    targetNamespace: Text = None


class HelmRelease(Object):
    spec: HelmReleaseSpec | None = None
    status: Status | None = None


class KustomizationSpec(Part):
    suspend: Flag = None
    path: Text = None
    targetNamespace: Text = None


class Kustomization(Object):
    spec: KustomizationSpec | None = None
    status: Status | None = None


class ExternalSecretSpec(Part):
    target: Named | None = None
    secretStoreRef: Reference | None = None


class ExternalSecret(Object):
    spec: ExternalSecretSpec | None = None
    status: Status | None = None
