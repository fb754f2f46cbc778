"""`passthrough` and `shared`: traffic that is not the test's own."""

import asyncio
import socket
import urllib.request

import httpx2
import pytest
import requests

from scripts.stand_in import serve
from tests.core.testing.clients import plain, post
from tokenport.recordings.cassettes import read_exchanges
from tokenport.testing import CassetteMiss, use_cassette
from tokenport.testing.cassettes.options import Address


@pytest.fixture
def database():
    with serve() as other:
        other.answer = lambda request: other.requests.append(request) or plain(b"%d" % len(other.requests))
        yield other


async def post_async(url):
    async with httpx2.AsyncClient() as client:
        return (await client.post(url)).content


@pytest.mark.parametrize(
    "send",
    [
        post,
        lambda url: requests.post(url).content,
        lambda url: httpx2.post(url).content,
        lambda url: asyncio.run(post_async(url.replace("127.0.0.1", "localhost"))),
    ],
)
def test_a_named_host_is_really_reached_and_never_recorded(server, database, path, recording, send):
    options = {"passthrough": [f"localhost:{database.server_port}"]}
    server.script(plain(b"model"))
    for cassette, live in ((recording(**options), b"1"), (use_cassette(path, **options), b"2")):
        with cassette:
            assert (send(database.url), send(server.url)) == (live, b"model")
    assert len(list(read_exchanges(path))) == len(server.requests) == 1


def test_a_socket_passes_by_its_hosts_name_and_another_port_does_not(server, database, path, monkeypatch):
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda _, *rest, real=socket.getaddrinfo: real("127.0.0.1", *rest)
    )
    with use_cassette(path, passthrough=[f"*.internal:{database.server_port}"]):
        socket.create_connection(("db.internal", database.server_port)).close()
    remedy = rf'add passthrough=\["127.0.0.1:{server.server_port}"\]'
    with pytest.raises(CassetteMiss, match=remedy), use_cassette(path, passthrough=[database.url]):
        socket.create_connection(server.server_address)


@pytest.mark.parametrize(
    ("address", "url", "covered"),
    [
        ("DB.internal", "http://db.internal:81/a", True),
        ("db.internal", "http://db.internal.example.com", False),
        ("db:443", "https://db", True),
        ("db:443", "http://db", False),
        ("::1", "http://localhost", True),
        ("[::1]:81", "http://127.0.0.1:81", True),
        ("https://files/a/*.json", "https://files/a/b/c.json?v=1", True),
        ("files/a", "https://files/b/a", False),
    ],
)
def test_what_an_address_covers(address, url, covered):
    assert Address.parse(address).covers(Address.of_url(url)) == covered


def get(url):
    with urllib.request.urlopen(url) as response:
        return response.read()


def test_a_shared_request_plays_in_any_cassette_and_outlives_a_failed_recording(server, path, recording):
    shared = {"shared": ["127.0.0.1/vocabulary"]}
    server.script(plain(b"words"))
    with pytest.raises(ZeroDivisionError), recording(**shared):
        len(get(f"{server.url}/vocabulary")) / 0
    assert not path.exists()
    with use_cassette(path.with_name("other.yaml"), **shared):
        assert [get(f"{server.url}/vocabulary") for _ in range(2)] == [b"words"] * 2
    with pytest.raises(CassetteMiss, match="is shared, and has no recording"), use_cassette(path, **shared):
        get(f"{server.url}/vocabulary/2")
    assert len(server.requests) == 1


def test_a_cassette_that_holds_a_shared_request_may_play_it_or_not(server, path, recording):
    server.script(plain(b"words"))
    with recording():
        get(f"{server.url}/vocabulary")
    with use_cassette(path, shared="127.0.0.1", strict=True):
        pass
    with use_cassette(path, shared="127.0.0.1"):
        assert get(f"{server.url}/vocabulary") == b"words"


def test_a_stray_fetch_is_told_of_both_options(path):
    with (
        pytest.raises(CassetteMiss, match=r'(?s)shared=\["files.invalid/a"\].*passthrough'),
        use_cassette(path),
    ):
        get("http://files.invalid/a?v=1")


def test_a_port_that_is_usual_for_the_other_scheme_is_kept(path):
    import urllib3

    with pytest.raises(CassetteMiss, match="is shared"), use_cassette(path, shared=["127.0.0.1:443"]):
        urllib3.HTTPConnectionPool("127.0.0.1", 443).request("GET", "/")
