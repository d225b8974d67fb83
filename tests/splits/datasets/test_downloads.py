import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import audit, load_dataset
from shiftrec.splits.datasets import downloads, loader
from shiftrec.splits.datasets.catalog import CatalogEntry, RemoteFile

CONTENT = b"user,item\nann,pen\nbo,ink\n"


class DatasetServer(HTTPServer):
    """A loopback server of one file, with configurable failures."""

    content = CONTENT
    truncated_byte_count = 0
    status = 200
    request_count = 0
    failure_count = 0
    """The number of initial requests that get the status 503."""
    user_agent = ""


class DatasetRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.request_count += 1
        server.user_agent = self.headers["User-Agent"]
        self.send_response(503 if server.request_count <= server.failure_count else server.status)
        self.send_header("Content-Length", str(len(server.content)))
        self.end_headers()
        self.wfile.write(server.content[: len(server.content) - server.truncated_byte_count])


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("SHIFTREC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("SHIFTREC_DATA", str(tmp_path / "data"))
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with DatasetServer(("127.0.0.1", 0), DatasetRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def register_dataset(server, monkeypatch):
    """Return a function that replaces the catalog with one dataset, `shop`, on `server`."""

    def replace_catalog(name="log.csv", content=CONTENT, manual_files=(), **fields):
        server.content = content
        url = f"http://127.0.0.1:{server.server_port}/{name}"
        file = RemoteFile(url, f"sha256:{hashlib.sha256(content).hexdigest()}", **fields)
        files = () if manual_files else (file,)
        entry = CatalogEntry("", "the shop's page", "", files=files, manual_files=manual_files)
        for module in (downloads, loader):
            monkeypatch.setattr(module, "DATASETS", {"shop": entry})

    return replace_catalog


def list_files(directory):
    return [path for path in directory.rglob("*") if path.is_file()]


def build_archive(name):
    buffer = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr("Shop 2.0/data/log.csv", CONTENT)
            archive.writestr("__MACOSX/log.csv", "junk")
    else:
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            member = tarfile.TarInfo("shop/log.csv")
            member.size = len(CONTENT)
            archive.addfile(member, io.BytesIO(CONTENT))
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["log.csv", "shop.zip", "shop.tar.gz"])
def test_load_dataset_downloads_once_and_then_uses_cache(server, register_dataset, name, capsys):
    register_dataset() if name == "log.csv" else register_dataset(
        name, build_archive(name), members=["log.csv"]
    )
    assert [load_dataset("shop").counts["pairs"] for _ in range(2)] == [2, 2]
    assert server.request_count == 1
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("strict_checksum", "failure"),
    [
        (True, {"truncated_byte_count": 7}),
        (False, {"truncated_byte_count": 7}),
        (True, {"content": CONTENT.replace(b"pen", b"pin")}),
        (True, {"status": 404}),
    ],
)
def test_failed_download_leaves_no_file_and_succeeds_on_retry(
    server, register_dataset, tmp_path, strict_checksum, failure
):
    register_dataset(strict_checksum=strict_checksum)
    vars(server).update(failure)
    with pytest.raises(ShiftrecError, match=r"download http://127.*/log\.csv manually") as error:
        load_dataset("shop")
    assert str(tmp_path / "cache" / "shop") in str(error.value)
    assert not list_files(tmp_path)
    vars(server).update(content=CONTENT, truncated_byte_count=0, status=200)
    assert list(load_dataset("shop").log["item"]) == ["pen", "ink"]


def test_download_is_used_but_not_cached_when_non_strict_checksum_differs(
    server, register_dataset, tmp_path
):
    register_dataset(strict_checksum=False)
    server.content = CONTENT + b"cy,pad\n"
    dataset = load_dataset("shop")
    assert dataset.counts["pairs"] == 3
    assert audit(dataset).set_index("check").at["checksum", "status"] == "warning"
    assert not list_files(tmp_path)


def test_download_retries_server_errors_with_shiftrec_user_agent(server, register_dataset):
    register_dataset()
    server.failure_count = 2
    assert (load_dataset("shop").counts["pairs"], server.request_count) == (2, 3)
    assert server.user_agent.startswith("shiftrec")


@pytest.mark.parametrize("has_checksum", [True, False])
@pytest.mark.parametrize(
    "content", [b"<!DOCTYPE html>\n<p>Sign in first</p>\n", b"user,item\nann\n"]
)
def test_download_is_not_cached_when_parsing_fails(
    server, register_dataset, tmp_path, content, has_checksum
):
    register_dataset(content=content if has_checksum else CONTENT, strict_checksum=has_checksum)
    server.content = content
    with pytest.raises(ShiftrecError, match="was not cached"):
        load_dataset("shop")
    assert not list_files(tmp_path)


def test_download_extracts_tar_member_without_extractall(server, register_dataset, monkeypatch):
    monkeypatch.delattr(tarfile.TarFile, "extractall")
    register_dataset("shop.tar.gz", build_archive("shop.tar.gz"), members=["log.csv"])
    assert load_dataset("shop").counts["pairs"] == 2


def test_supplied_kuairec_keeps_only_watch_ratios_above_two(server, write_directory):
    header = "user_id,video_id,watch_ratio\n"
    files = {
        "big_matrix.csv": f"{header}1,4,2.0\n1,5,2.000001\n",
        "small_matrix.csv": f"{header}1,6,2.0\n",
        "social_network.csv": "user_id,friend_list\n1,[2]\n",
        "item_categories.csv": "video_id,feat\n5,[1]\n",
    }
    write_directory({f"kuairec/{name}": content for name, content in files.items()})
    dataset = load_dataset("kuairec")
    assert (list(dataset.log["item"]), list(dataset.unbiased["relevant"])) == (["5"], [False])


def test_download_raises_when_server_returns_html_instead_of_archive(server, register_dataset):
    register_dataset(
        "shop.zip", build_archive("shop.zip"), members=["log.csv"], strict_checksum=False
    )
    server.content = b"<html>Moved</html>"
    with pytest.raises(ShiftrecError, match=r"Cannot retrieve shop\.zip"):
        load_dataset("shop")


@pytest.mark.parametrize("name", ["log.csv", "Shop 2.0/data/log.csv", "shop.zip"])
def test_supplied_files_are_used_without_checksum_or_download(
    server, register_dataset, write_directory, name
):
    register_dataset("shop.zip", b"other bytes", members=["log.csv"])
    write_directory({f"shop/{name}": build_archive(name) if name == "shop.zip" else CONTENT})
    assert (load_dataset("shop").counts["pairs"], server.request_count) == (2, 0)


def test_load_dataset_raises_without_download_when_data_directory_is_incomplete(
    server, register_dataset, write_directory
):
    register_dataset("shop.zip", members=["train.txt", "test.txt"])
    write_directory({"shop/train.txt": CONTENT})
    with pytest.raises(ShiftrecError, match=r"is missing test\.txt"):
        load_dataset("shop")
    assert server.request_count == 0


def test_manual_dataset_error_names_file_source_and_directory(register_dataset, write_directory):
    register_dataset(manual_files=["log.csv"])
    with pytest.raises(ShiftrecError, match=r"Download log\.csv from the shop's page.*data.shop"):
        load_dataset("shop")
    write_directory({"shop/log.csv": CONTENT})
    assert load_dataset("shop").counts["pairs"] == 2


def test_load_dataset_ignores_partial_file_of_interrupted_download(
    server, register_dataset, write_file
):
    register_dataset()
    write_file(CONTENT[:-7], "cache/shop/.partial-x/log.csv")
    assert (load_dataset("shop").counts["pairs"], server.request_count) == (2, 1)


def test_load_dataset_uses_archive_supplied_in_cache_directory(
    server, register_dataset, write_file
):
    register_dataset("shop.zip", members=["log.csv"])
    write_file(build_archive("shop.zip"), "cache/shop/shop.zip")
    assert (load_dataset("shop").counts["pairs"], server.request_count) == (2, 0)
