"""The ways to an API server that kubectl knows: TLS with an intermediate CA, SOCKS5, and NO_PROXY."""

import asyncio
import json
import ssl
import subprocess

import pytest

from bot.cluster.client import credentials, kubeconfig
from bot.config.environment import proxy_for
from bot.config.schema import ClusterConfig
from bot.errors import UnreachableError
from tests.cluster.fake_api import FakeApi, write_kubeconfig
from tests.lab.controlplane import free_port
from tests.scheduler.builders import node


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """root signs middle, which signs the server's certificate for the name `api.test`."""
    folder = tmp_path_factory.mktemp("certificates")
    for name, signer in (("root", None), ("other", None), ("middle", "root"), ("server", "middle")):
        command = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
        command += f" -subj /CN={name} -keyout {name}.key -out {name}.crt -addext subjectAltName=DNS:api.test"
        command += f" -CA {signer}.crt -CAkey {signer}.key" if signer else ""
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
async def secure(certificates):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates / "server.crt", certificates / "server.key")
    async with FakeApi(tls) as api:
        api.add(node("a"))
        yield api


@pytest.fixture
async def socks(secure):
    """A SOCKS5 proxy that leads only to the stand-in. Gives its URL, and the names that it was asked for."""
    asked = set()

    async def pipe(reader, writer):
        try:
            while chunk := await reader.read(65536):
                writer.write(chunk)
        finally:
            writer.close()

    async def serve(reader, writer):
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\x05\x00")
        asked.add((await reader.readexactly((await reader.readexactly(5))[4] + 2))[:-2].decode())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", secure.url.rpartition(":")[2])
        writer.write(b"\x05\x00\x00\x01" + bytes(6))
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer), return_exceptions=True)

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    yield f"socks5://127.0.0.1:{server.sockets[0].getsockname()[1]}", asked
    server.close()


@pytest.fixture
def write(tmp_path, certificates):
    def write(server, authority="middle", **more):
        path = tmp_path / "config"
        write_kubeconfig(path, server, "lab")
        config = json.loads(path.read_text())
        trust = {"certificate-authority": str(certificates / f"{authority}.crt"), "tls-server-name": "api.test"}
        config["clusters"][0]["cluster"] |= trust | {key.replace("_", "-"): value for key, value in more.items()}
        path.write_text(json.dumps(config))
        return path

    return write


async def test_an_intermediate_authority_needs_no_root(secure, write, open_clusters):
    assert list((await open_clusters(write(secure.url)).source("lab").snapshot()).nodes) == ["a"]


async def test_another_authority_is_not_trusted(secure, write, open_clusters):
    with pytest.raises(UnreachableError, match="not trusted"):
        await open_clusters(write(secure.url, "other", insecure_skip_tls_verify="no")).source("lab").snapshot()


async def test_a_socks_proxy_resolves_the_name_and_the_certificate_is_still_checked(socks, write, open_clusters):
    url, asked = socks
    snapshot = await open_clusters(write("https://localhost:1", proxy_url=url)).source("lab").snapshot()
    assert (list(snapshot.nodes), asked) == (["a"], {"localhost"})
    with pytest.raises(UnreachableError, match="not trusted"):
        await open_clusters(write("https://localhost:1", "other", proxy_url=url)).source("lab").snapshot()


async def test_a_socks_proxy_that_is_down_is_named(write, open_clusters):
    path = write("https://localhost:1", proxy_url=f"socks5://me:hunter2@127.0.0.1:{free_port()}")
    with pytest.raises(UnreachableError, match="SOCKS proxy") as raised:
        await open_clusters(path).source("lab").snapshot()
    assert "hunter2" not in str(raised.value)


async def test_renewed_credentials_keep_their_connections_until_the_certificates_change(write):
    async def tls(authority):
        config = ClusterConfig(kubeconfig=str(write("https://localhost:1", authority)))
        return (await credentials.access(kubeconfig.context_for("lab", config))).tls

    assert await tls("middle") is await tls("middle") is not await tls("other")


@pytest.mark.parametrize(
    ("exempt", "host", "direct"),
    [
        ("10.0.0.0/8", "10.1.2.3", True),
        ("localhost, 10.0.0.0/8", "11.1.2.3", False),
        ("fd00::/8", "[fd00::1]:6443", True),
        ("*.example.com", "api.example.com:6443", True),
        ("example.com", "api.example.com", True),
        (".example.com", "notexample.com", False),
        ("a,*", "example.com", True),
        ("", "127.0.0.2", True),
    ],
)
def test_no_proxy(monkeypatch, exempt, host, direct):
    monkeypatch.setenv("https_proxy", "proxy.test:3128")
    monkeypatch.setenv("no_proxy", exempt)
    assert proxy_for(f"https://{host}") == (None if direct else "http://proxy.test:3128")
