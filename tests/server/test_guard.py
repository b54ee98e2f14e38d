"""Whose requests the servers answer. Every server here listens on loopback."""

import mimetypes

import pytest

from diffjax.errors import SettingsError
from diffjax.server.access import Access
from diffjax.server.service import Service, service_app
from tests.server.stand_ins import serving


def test_any_address_but_loopback_has_a_token():
    assert [Access.of(host).token for host in ("127.0.0.1", "localhost", "::1")] == [""] * 3
    tokens = {Access.of(host).token for host in ("0.0.0.0", "::", "", "lab.example")}
    assert len(tokens) == 4 and min(map(len, tokens)) >= 32
    assert Access.of("lab.example", "a/b").url(80) == "http://lab.example:80/?token=a%2Fb"


@pytest.mark.parametrize(
    ("access", "known", "unknown"),
    [
        (Access(), ["localhost:1", "127.0.0.1", "[::1]:8"], ["", "192.0.2.1", "localhost.example"]),
        (Access.of("0.0.0.0"), ["192.0.2.1:8000", "localhost"], ["", "[", "lab.example"]),
        (Access.of("127.0.0.1", "", "Lab.example:443, b"), ["lab.example", "b:1"], ["c"]),
    ],
)
def test_hosts(access, known, unknown):
    assert [host for host in known + unknown if access.knows_host(host)] == known


def test_a_proxys_name_brings_a_token():
    assert len(Access.of("127.0.0.1", "", "lab.example").token) >= 32
    for names in ("https://lab.example", "lab.example:https"):
        with pytest.raises(SettingsError, match="NAME or NAME:PORT"):
            Access.of("127.0.0.1", "", names)


def test_a_proxy_that_rewrites_the_host_needs_a_token():
    with serving(service_app(Service("run"), Access())) as client:
        assert client.get("page/about").is_success
        for name in ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP", "Via"):
            answer = client.post("v1/caption", headers={name: "proxy"})
            assert answer.status_code == 403 and "DIFFJAX_TOKEN" in answer.json()["error"]
            assert client.get("healthz", headers={name: "proxy"}).json() == {"status": "loading"}


@pytest.mark.parametrize(
    ("allowed", "host", "own", "other"),
    [
        ("lab", "127.0.0.1:8000", "https://lab", "https://lab:8443"),
        ("lab", "lab", "https://lab", "http://lab:3000"),
        ("lab", "lab:8000", "http://lab:8000", "http://lab"),
        ("lab:443", "127.0.0.1:8000", "https://lab", "http://lab"),
        ("lab:8443", "lab", "https://lab:8443", "https://lab"),
        ("localhost:9000", "localhost:8000", "http://localhost:9000", "http://localhost:9001"),
    ],
)
def test_the_port_of_an_origin_counts(allowed, host, own, other):
    access = Access.of("127.0.0.1", "", allowed)
    assert access.knows_origin(own, host) and not access.knows_origin(other, host)


def test_a_port_that_is_taken_is_named():
    with Access().listen(0) as first, pytest.raises(SettingsError, match="--port=0 takes a free"):
        Access().listen(first.getsockname()[1])


def test_another_host_or_origin_is_refused(review):
    own = str(review.base_url).rstrip("/")
    assert review.post("api/suggestions/retry", headers={"Origin": own}).is_success
    others = [{"Origin": x} for x in ("http://other.example", "null", "http://127.0.0.1:1")]
    for headers in [{"Host": "other.example"}, *others]:
        answer = review.post("api/suggestions/retry", headers=headers)
        assert answer.status_code == 403 and next(iter(headers.values())) in answer.json()["error"]
    assert "default-src 'self'" in review.get("").headers["content-security-policy"]


def test_the_pages_files_need_no_token_and_keep_their_types_on_windows(monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    with serving(service_app(Service("run"), Access(token="sesame"))) as client:
        script, icons = (client.get(f"static/{name}").headers for name in ("api.js", "icons.svg"))
        assert client.get("static/other.js").status_code == 401
    assert script["content-type"].startswith("text/javascript")
    assert (script["cache-control"], icons["cache-control"]) == ("no-store", "max-age=86400")


def test_the_token_comes_in_a_header_and_leaves_no_cookie():
    with serving(service_app(Service("run"), Access(token="sesame"))) as client:
        assert client.get("?token=sesame", follow_redirects=True).is_success and not client.cookies
        for path in ("openapi.json", "page/about?token=sesame"):
            assert client.get(path).status_code == 401
        for wrong in ({"Authorization": "Bearer x"}, {"Diffjax-Token": b"\xe9"}):
            assert client.post("v1/caption", headers=wrong).status_code == 401
        assert client.get("healthz").json() == {"status": "loading"}
        behind_a_password = {"Authorization": "Basic eDp5", "Via": "1.1 lab"}
        for right in ({"Authorization": "Bearer sesame"}, {"Diffjax-Token": "sesame"}):
            assert client.get("page/about", headers=behind_a_password | right).is_success
