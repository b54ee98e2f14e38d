"""A stand-in for the Hugging Face hub on this machine, which the real client talks to."""

import contextlib
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from huggingface_hub import constants


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.revisions, self.requests, self.downloads = {}, [], []
        self.refusal = 0  # the status of every answer

    def upload(self, repository, folder):
        """Makes the folder's files the main branch, and returns the commit."""
        commit = f"{len(self.revisions):040x}"
        files = {path.name: path.read_bytes() for path in folder.iterdir()}
        self.revisions |= {(repository, name): (commit, files) for name in ("main", commit)}
        return commit


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.server.refusal:
            return self.send_error(self.server.refusal)
        path = unquote(urlsplit(self.path).path).removeprefix("/api/models")
        _, owner, name, kind, revision, *file = path.split("/")
        commit, files = self.server.revisions.get((f"{owner}/{name}", revision), ("", {}))
        body = files.get("/".join(file))
        if files and kind == "revision":
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": name, "sha": commit, "siblings": siblings}).encode()
        elif files and kind == "tree":
            entries = [
                {"type": "file", "path": name, "size": len(content), "oid": _tag(content)}
                for name, content in files.items()
            ]
            body = json.dumps(entries).encode()
        if body is None:
            return self.send_error(404)
        self.send_response(200)
        for header in (("X-Repo-Commit", commit), ("ETag", _tag(body))):
            self.send_header(*header)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.server.downloads += file
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def _tag(content):
    return hashlib.sha1(content).hexdigest()


@contextlib.contextmanager
def serving(monkeypatch, cache):
    with Hub() as hub:
        address = f"http://127.0.0.1:{hub.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
