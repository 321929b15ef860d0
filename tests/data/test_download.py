"""Downloads from a real server on loopback, and unpacking."""

import hashlib
import io
import shutil
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import Mock

import layouts
import pytest

from labelwise.data import coco, voc
from labelwise.data.archives import Archive, fetch_missing, unpack
from labelwise.data.prepare import prepare
from labelwise.errors import LabelwiseError

CONTENT = {"set/a.bin": bytes(range(256)) * 40, "set/b.bin": b"b" * 5000}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests += 1
        if (body := server.files.get(self.path)) is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[: server.cuts.pop(0)] if server.cuts else body)
        return None

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.requests = {}, 0
        self.cuts = []  # The bytes after which the next responses break off

    def offer(self, name, body, holds="set"):
        self.files[f"/{name}"] = body
        return Archive(f"http://127.0.0.1:{self.server_port}/{name}", hashlib.md5(body).hexdigest(), holds)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time", Mock())  # No pause between attempts
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, body in files.items():
            archive.writestr(zipfile.ZipInfo(name), body)
    return content.getvalue()


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def archive(server):
    return server.offer("set.zip", zipped(CONTENT))


def test_jobs_that_start_together_download_once(tmp_path, server, archive):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: fetch_missing([archive], tmp_path), range(3)))
    fetch_missing([archive], tmp_path)
    assert files_in(tmp_path) == CONTENT
    assert server.requests == 1


def test_a_broken_download_is_tried_again(tmp_path, server, archive):
    server.cuts = [3000, 10]
    fetch_missing([archive], tmp_path)
    assert files_in(tmp_path) == CONTENT
    assert server.requests == 3


def test_the_next_run_repeats_a_failed_download(tmp_path, server, archive):
    server.cuts = [3000] * 3
    with pytest.raises(LabelwiseError, match=r"set\.zip: the connection failed\. Run the same command"):
        fetch_missing([archive], tmp_path)
    assert files_in(tmp_path) == {}
    fetch_missing([archive], tmp_path)
    assert files_in(tmp_path) == CONTENT


def test_a_wrong_checksum_unpacks_nothing(tmp_path, server, archive):
    server.files["/set.zip"] = zipped({"set/a.bin": b"something else"})
    with pytest.raises(LabelwiseError, match=f"expected md5:{archive.md5}"):
        fetch_missing([archive], tmp_path)
    assert files_in(tmp_path) == {}


def test_an_http_error_is_named(tmp_path, server, archive):
    server.files.clear()
    with pytest.raises(LabelwiseError, match=r"set\.zip: 404"):
        fetch_missing([archive], tmp_path)


def test_unpacking_that_was_cut_short_is_finished_without_a_new_download(tmp_path, server):
    files = {"set/a.bin": b"a", "blocked/b.bin": b"b"}
    archive = server.offer("set.zip", zipped(files))
    (tmp_path / "blocked").touch()
    with pytest.raises(LabelwiseError, match="Cannot write"):
        fetch_missing([archive], tmp_path)
    (tmp_path / "blocked").unlink()
    fetch_missing([archive], tmp_path)
    assert files_in(tmp_path) == files
    assert server.requests == 1


def test_a_users_own_copy_is_checked_used_and_kept(tmp_path, server, archive):
    own = layouts.write(tmp_path / "set.zip", b"half")
    with pytest.raises(LabelwiseError, match="does not have the MD5"):
        fetch_missing([archive], tmp_path)
    assert own.read_bytes() == b"half"
    own.write_bytes(zipped(CONTENT))
    fetch_missing([archive], tmp_path)
    assert files_in(tmp_path) == CONTENT | {"set.zip": zipped(CONTENT)}
    assert server.requests == 0


@pytest.mark.parametrize("root", ["new", "VOCdevkit", "VOCdevkit/VOC2012"])
def test_voc_is_downloaded_to_where_it_is_read(tmp_path, server, monkeypatch, root):
    layouts.voc(tmp_path / "source/VOCdevkit", test=False)
    body = layouts.write_tar(tmp_path / "voc.tar", files_in(tmp_path / "source")).read_bytes()
    (official,) = voc.ARCHIVES["2012"]
    monkeypatch.setattr(voc, "ARCHIVES", {"2012": [server.offer(official.name, body, official.holds)]})
    voc.read_voc(tmp_path / root, download=True)
    assert len(prepare(voc.read_voc(tmp_path / root), 1.0, "error", 0).val) == 6


def test_only_true_starts_a_download(tmp_path, server, archive, monkeypatch):
    monkeypatch.setattr(voc, "ARCHIVES", {"2012": [archive]})
    with pytest.raises(LabelwiseError, match="Choose true or false"):
        voc.read_voc(tmp_path, download="no")
    with pytest.raises(LabelwiseError, match="is not in"):
        voc.read_voc(tmp_path)
    assert server.requests == 0


def test_coco_fetches_only_what_is_lacking(tmp_path, server, monkeypatch):
    files = files_in(layouts.coco(tmp_path / "source"))
    archives = []
    for official in coco.ARCHIVES["2014"]:
        top = official.holds.split("/")[0]
        body = zipped({name: content for name, content in files.items() if name.startswith(top)})
        archives.append(server.offer(official.name, body, official.holds))
    monkeypatch.setattr(coco, "ARCHIVES", {"2014": archives})
    shutil.copytree(tmp_path / "source/train2014", tmp_path / "coco/images/train2014")
    splits = prepare(coco.read_coco(tmp_path / "coco", download=True), 1.0, "error", 0)
    assert [len(split) for split in splits.named().values()] == [6, 6, 6]
    assert server.requests == 3


@pytest.mark.parametrize("kind", ["tar", "zip"])
@pytest.mark.parametrize("name", ["../out", "a/../../out", "..\\out", "{folder}/out", "C:/out", "a/C:/out"])
def test_no_member_lands_outside_the_folder(tmp_path, kind, name):
    files = {name.format(folder=tmp_path): b"x"}
    path = tmp_path / "archive"
    layouts.write_tar(path, files) if kind == "tar" else path.write_bytes(zipped(files))
    with pytest.raises(LabelwiseError, match="would land outside"):
        unpack(path, tmp_path / "into")
    assert list(files_in(tmp_path)) == ["archive"]


def test_links_are_left_out_and_a_users_files_stay(tmp_path):
    path = layouts.write_tar(tmp_path / "archive.tar", {"mine": b"theirs", "new": b"new"})
    with tarfile.open(path, "a") as tar:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        tar.addfile(link)
    layouts.write(tmp_path / "into/mine", b"mine")
    unpack(path, tmp_path / "into")
    assert {path.name: path.read_bytes() for path in (tmp_path / "into").iterdir()} == {
        "mine": b"mine",
        "new": b"new",
    }


@pytest.mark.parametrize("length", [0, 100, 3000, 512 + len(CONTENT["set/a.bin"])])
def test_a_cut_tar_file_is_refused(tmp_path, length):
    path = layouts.write_tar(tmp_path / "set.tar", CONTENT)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(LabelwiseError, match=r"set\.tar is damaged or incomplete"):
        unpack(path, tmp_path / "into")
