"""A context to an address, TLS settings and headers.

The Kubernetes client reads certificates and static credentials. Exec plugins are run here, because the client only
logs a plugin's failure, never stops one that hangs, and lets it prompt on the terminal.
"""

import asyncio
import base64
import contextlib
import importlib
import json
import os
import signal
import ssl
import time
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from bot import redact
from bot.cluster.client.kubeconfig import Context
from bot.config.environment import proxy_for
from bot.errors import UnreachableError
from bot.model.raw import Raw, items, mapping, moment

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
REREAD_SECONDS = 60  # token files and kubeconfigs are rotated in place
PLUGIN_SECONDS = 600  # for a plugin's credential that names no expiry


class Access(Struct, frozen=True):
    server: str
    tls: ssl.SSLContext
    headers: tuple[tuple[str, str], ...]
    server_name: str | None
    proxy: str | None
    renew_at: float


def in_cluster() -> Context:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    if not host:
        raise UnreachableError("in_cluster is set, but this is not a pod: KUBERNETES_SERVICE_HOST is missing")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = {"server": server, "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt")}
    return Context("in-cluster", cluster, {"tokenFile": str(SERVICE_ACCOUNT / "token")})


async def access(context: Context) -> Access:
    user, lifetime = context.user, float(REREAD_SECONDS)
    client = await asyncio.to_thread(importlib.import_module, "kubernetes.aio.config.kube_config")
    try:
        if plugin := mapping(user, "exec"):
            issued, lifetime = await _run(plugin, context.cluster)
            user = {key: value for key, value in user.items() if key != "exec"} | issued
        config = {
            "clusters": [{"name": "it", "cluster": context.cluster}],
            "users": [{"name": "it", "user": user or {"token": ""}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        }
        found = SimpleNamespace(api_key={}, ssl_ca_cert=None, cert_file=None, key_file=None, verify_ssl=True)
        await client.KubeConfigLoader(config, "it").load_and_set(found)
        server = found.host if "://" in found.host else f"https://{found.host}"
        name, proxy = context.cluster.get("tls-server-name"), _proxy(server, context.cluster)
        tls = await asyncio.to_thread(_tls, found, name if is_socks(proxy) else None)
    except UnreachableError:
        raise
    except Exception as error:  # the client raises anything at all for a kubeconfig of the wrong shape
        cause = str(error) if isinstance(error, OSError | client.ConfigException) else type(error).__name__
        raise UnreachableError(f"the credentials of {context.name} cannot be used: {redact.text(cause)}") from None
    headers = [("Authorization", token.strip()) for token in found.api_key.values()]
    headers += [("Impersonate-User", str(user["as"]))] if user.get("as") else []
    headers += [("Impersonate-Group", str(group)) for group in user.get("as-groups") or ()]
    return Access(server, tls, tuple(headers), name, proxy, time.monotonic() + lifetime)


def _proxy(server: str, cluster: Raw) -> str | None:
    if "proxy-url" in cluster:
        return str(cluster["proxy-url"])
    return None if urlsplit(server).hostname == os.environ.get("KUBERNETES_SERVICE_HOST") else proxy_for(server)


def is_socks(proxy: str | None) -> bool:
    return bool(proxy and proxy.startswith(("socks5://", "socks5h://")))


class _Tls(ssl.SSLContext):
    server_name: str | None = None  # `tls-server-name`, which the SOCKS library would not pass on

    def wrap_bio(self, *arguments: Any, **options: Any) -> ssl.SSLObject:
        if self.server_name:
            options["server_hostname"] = self.server_name
        return super().wrap_bio(*arguments, **options)


def _tls(found: SimpleNamespace, server_name: str | None) -> ssl.SSLContext:
    """The same context for as long as the files are the same, for connections are pooled by their context."""
    files = found.ssl_ca_cert, found.cert_file, found.key_file
    contents = tuple(Path(file).read_bytes() for file in files if file)
    return _loaded_tls(*files, bool(found.verify_ssl), server_name, contents)


@lru_cache(maxsize=1024)
def _loaded_tls(
    authority: str | None, certificate: str | None, key: str | None, verify: bool, server_name: str | None, _: object
) -> ssl.SSLContext:
    tls = _Tls(ssl.PROTOCOL_TLS_CLIENT)
    tls.server_name = server_name
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as for kubectl, an intermediate CA needs no root
    if not verify:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    elif authority:
        tls.load_verify_locations(authority)
    else:
        tls.load_default_certs()
    if certificate:
        tls.load_cert_chain(certificate, key, password="")
    return tls


async def _run(plugin: Raw, cluster: Raw) -> tuple[Raw, float]:
    """The plugin's credential as a kubeconfig user, and the seconds for which to use it."""
    command = str(plugin.get("command"))
    title = f"the credential plugin {Path(command).name}"
    spec = {"interactive": False} | ({"cluster": cluster} if plugin.get("provideClusterInfo") else {})
    request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    env = {str(entry.get("name")): str(entry.get("value")) for entry in items(plugin, "env")}
    try:
        process = await asyncio.create_subprocess_exec(
            command,
            *map(str, plugin.get("args") or ()),
            env={**os.environ, **env, "KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise UnreachableError(f"{title} cannot be run: {error.strerror}") from None
    try:
        output, complaint = await process.communicate()
    except asyncio.CancelledError:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        raise
    if process.returncode:
        said = " ".join(redact.text(complaint.decode(errors="replace")).split())[:200]
        raise UnreachableError(f"{title} failed with status {process.returncode}" + (f": {said}" if said else ""))
    try:
        status = mapping(json.loads(output), "status")
    except ValueError:
        status = {}
    user = {"token": status["token"]} if status.get("token") else {}
    for field, key in (("clientCertificateData", "client-certificate-data"), ("clientKeyData", "client-key-data")):
        if status.get(field):
            user[key] = base64.b64encode(status[field].encode()).decode()
    if not user:
        raise UnreachableError(f"{title} printed no credential")
    expires = moment(status.get("expirationTimestamp"))
    return user, max(0.8 * (expires - time.time()), 1) if expires else PLUGIN_SECONDS
