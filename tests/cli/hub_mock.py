"""A Hugging Face hub on loopback. Like the real one, it pages its listings and redirects to another origin for large
files and within itself for small ones."""

import hashlib
import json
import random
import ssl
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlsplit

PAGE_SIZE = 3


def is_large(path):
    return path.endswith((".gguf", ".safetensors", ".mnn.weight"))


def git_hash(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def blob_name(path, data):
    return hashlib.sha256(data).hexdigest() if is_large(path) else git_hash(data)


@dataclass
class Repository:
    files: dict[str, bytes]
    token: str | None = None  # Gated: anyone may list it, but only this token reads its files.
    masks_hashes: bool = False
    claimed_commit: str | None = None
    claimed_entries: dict[str, dict] = field(default_factory=dict)

    @property
    def commit(self):
        return self.claimed_commit or hashlib.sha1(repr(sorted(self.files.items())).encode()).hexdigest()

    def entries(self, allowed):
        yield {"type": "directory", "oid": "0" * 40, "size": 0, "path": "folder"}
        for path, data in self.files.items():
            entry = {"type": "file", "oid": git_hash(data), "size": len(data), "path": path}
            if is_large(path):
                oid = "*" * 64 if self.masks_hashes and not allowed else blob_name(path, data)
                entry |= {"oid": git_hash(b"pointer"), "lfs": {"oid": oid, "size": len(data), "pointerSize": 134}}
            yield entry | self.claimed_entries.get(path, {})


@dataclass
class Request:
    origin: str
    path: str
    authorization: str | None
    range: str | None


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def reply(self, status, body=b"", headers=None, *, send_only=None):
        """`send_only` drops the connection after that many bytes of the body."""
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[:send_only])
        self.close_connection = send_only is not None

    def send_file(self, data, *, send_only=None, headers=None):
        if (asked := self.headers["Range"]) is None:
            return self.reply(200, data, headers, send_only=send_only)
        start = int(asked.removeprefix("bytes=").removesuffix("-"))
        self.reply(
            206, data[start:], {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"}, send_only=send_only
        )

    def do_GET(self):
        hub = self.server.hub
        url = urlsplit(self.path)
        hub.requests.append(Request(self.server.url, url.path, self.headers["Authorization"], self.headers["Range"]))
        route, *parts = unquote(url.path).split("/")[1:]
        if route == "content":
            path = "/".join(parts[2:])
            data = hub.repositories["/".join(parts[:2])].files[path]
            if hub.file_faults and is_large(path):
                return hub.file_faults.pop(0)(self, data)
            return self.send_file(data, headers=self.metadata(hub.repositories["/".join(parts[:2])], path))
        if hub.hub_faults:
            return hub.hub_faults.pop(0)(self)

        parts = parts[1:] if route == "api" else [route, *parts]
        name, action = "/".join(parts[:2]), parts[2] if len(parts) > 2 else "revision"
        if name in hub.renamed:
            return self.reply(307, headers={"Location": self.path.replace(name, hub.renamed[name])})
        if (repository := hub.repositories.get(name)) is None:
            if self.headers["Authorization"]:
                return self.reply(404, headers={"X-Error-Code": "RepoNotFound"})
            return self.reply(401, headers={"X-Error-Message": "Invalid username or password."})
        allowed = repository.token is None or self.headers["Authorization"] == f"Bearer {repository.token}"
        if action == "revision":
            return self.reply(200, json.dumps({"id": name, "sha": repository.commit}).encode())
        if parts[3] not in ("main", repository.commit):
            return self.reply(404, headers={"X-Error-Code": "RevisionNotFound"})
        if action == "tree":
            return self.send_page(list(repository.entries(allowed)), url)
        if not allowed:
            return self.reply(403 if self.headers["Authorization"] else 401, headers={"X-Error-Code": "GatedRepo"})
        path = "/".join(parts[4:])
        if path not in repository.files:
            return self.reply(404, headers={"X-Error-Code": "EntryNotFound", "X-Repo-Commit": repository.commit})
        location = (hub.cdn.url if is_large(path) else "") + quote(f"/content/{name}/{path}")
        self.reply(302 if is_large(path) else 307, b"Found", {"Location": location} | self.metadata(repository, path))

    do_HEAD = do_GET

    def metadata(self, repository, path):
        data = repository.files[path]
        return {
            "X-Repo-Commit": repository.commit,
            "X-Linked-Etag": f'"{blob_name(path, data)}"',
            "X-Linked-Size": len(data),
        }

    def send_page(self, entries, url):
        start = int(parse_qs(url.query).get("cursor", ["0"])[0])
        links = [f'<{self.server.url}{url.path}>; rel="first"']
        if start + PAGE_SIZE < len(entries):
            links.append(f'<{self.server.url}{url.path}?recursive=true&cursor={start + PAGE_SIZE}>; rel="next"')
        self.reply(200, json.dumps(entries[start : start + PAGE_SIZE]).encode(), {"Link": ", ".join(links)})


class Server(ThreadingHTTPServer):
    def __init__(self, hub, certificate):
        super().__init__(("127.0.0.1", 0), Handler)
        self.hub = hub
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class Hub:
    """Each fault answers one request in place of the hub: `fault(handler)`, or `fault(handler, data)` for a large
    file's content."""

    def __init__(self, certificate=None):
        self.repositories: dict[str, Repository] = {}
        self.renamed: dict[str, str] = {}
        self.requests: list[Request] = []
        self.hub_faults = []
        self.file_faults = []
        self.closing = threading.Event()
        self.front = Server(self, certificate)
        self.cdn = Server(self, certificate)
        self.url = self.front.url

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.closing.set()
        for server in (self.front, self.cdn):
            server.shutdown()
            server.server_close()

    def add(self, name, files, **options):
        self.repositories[name] = Repository(dict(files), **options)
        return self.repositories[name]

    def downloads(self):
        """The paths of the files whose content was asked for, once for each request."""
        return [unquote(request.path).split("/", 4)[4] for request in self.requests if "/content/" in request.path]

    def ranges(self):
        return [request.range for request in self.requests if request.origin == self.cdn.url]


# What the tests of downloads and of the cache share

NAME = "org/model"
WEIGHTS = random.Random(1).randbytes(100_000)
HASH = blob_name("m.gguf", WEIGHTS)


def read_files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def ggufs(*stems):
    return {f"{stem}.gguf": stem.encode() for stem in stems}


def pull(tovrin, name=NAME, **options):
    return Path(tovrin("pull", name, **options).stdout.strip())
