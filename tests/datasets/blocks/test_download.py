import functools
import hashlib
import http.server
import io
import tarfile
import threading
from types import SimpleNamespace

import pytest

from diffjax.datasets.blocks import download
from diffjax.datasets.blocks.download import Archive, download_blocks
from diffjax.errors import DataError


def tar_of_images():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name in ("any/folder/a.png", "../../escape.png", "any/._a.png", "run.sh"):
            member = tarfile.TarInfo(name)
            member.size = 3
            archive.addfile(member, io.BytesIO(b"png"))
        link = tarfile.TarInfo("link.png")
        link.type, link.linkname = tarfile.SYMTYPE, "../outside"
        archive.addfile(link)
    return buffer.getvalue()


@pytest.fixture
def site(tmp_path_factory, monkeypatch):
    """A server on loopback with one annotations file and one archive, and their checksums."""
    root, tar, requests = tmp_path_factory.mktemp("site"), tar_of_images(), []
    (root / "devset.json.gz").write_bytes(b"notes")
    (root / "devset.img.tar").write_bytes(tar)
    blob = hashlib.sha1(b"blob %d\0" % len(tar) + tar).hexdigest()
    checksums = {"devset.json.gz": hashlib.sha256(b"notes").hexdigest()}
    monkeypatch.setattr(download, "ANNOTATION_SHA256", checksums)
    monkeypatch.setattr(download, "ARCHIVES", [Archive("devset.img.tar", "devset.img", blob)])
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            requests.append(self.path)

    handler = functools.partial(Handler, directory=root)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield SimpleNamespace(root=root, url=url, requests=requests)
        server.shutdown()


def files(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if not p.is_dir())


def test_only_images_are_unpacked_and_only_inside_the_folder(site, tmp_path):
    download_blocks(tmp_path / "data", site.url)
    assert files(tmp_path) == [
        "data/.devset.img.tar.unpacked",
        "data/devset.img/a.png",
        "data/devset.img/escape.png",
        "data/devset.json.gz",
    ]


def test_only_what_is_lacking_is_fetched_again(site, tmp_path):
    download_blocks(tmp_path, site.url)
    site.requests.clear()
    download_blocks(tmp_path, site.url)
    assert site.requests == []
    (tmp_path / "devset.img" / "a.png").unlink()
    download_blocks(tmp_path, site.url)
    assert site.requests == ["/devset.img.tar"]


@pytest.mark.parametrize(
    ("name", "kept"), [("devset.json.gz", []), ("devset.img.tar", ["devset.json.gz"])]
)
@pytest.mark.parametrize(
    ("content", "words"),
    [(b"<html>Moved</html>", "checksum.*web page"), (b"no", "checksum.*cut short"), (None, "404")],
)
def test_a_bad_download_leaves_nothing(site, tmp_path, name, kept, content, words):
    (site.root / name).unlink()
    if content:
        (site.root / name).write_bytes(content)
    with pytest.raises(DataError, match=f"{name}.*{words}"):
        download_blocks(tmp_path, site.url)
    assert files(tmp_path) == kept


def test_a_users_own_file_is_not_overwritten(site, tmp_path):
    (tmp_path / "devset.json.gz").write_text("mine")
    with pytest.raises(DataError, match="move it away"):
        download_blocks(tmp_path, site.url)
    assert (tmp_path / "devset.json.gz").read_text() == "mine"


def test_the_checksums_are_those_of_the_real_annotations(real_data):
    for name, checksum in download.ANNOTATION_SHA256.items():
        assert hashlib.sha256((real_data / "blocks" / name).read_bytes()).hexdigest() == checksum
