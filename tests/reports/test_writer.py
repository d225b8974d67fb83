import json
import os
import re
import shutil
import subprocess
import sys
from functools import partial
from html import unescape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from shiftrec.reports import write_report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--enable-logging=stderr",
    "--dump-dom",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
# The script sorts a table and stores the page's state in the title. Its last line shows that
# console messages reach the log.
INTERACTION_SCRIPT = """<script>addEventListener("load", () => {
  const table = document.querySelector("table"), buttons = table.querySelectorAll("button");
  const sortByColumn = i => {
    buttons[i].click();
    return [...table.tBodies[0].rows].map(row => row.cells[i].textContent);
  };
  document.title = JSON.stringify({
    names: sortByColumn(0), descending: sortByColumn(3), ascending: sortByColumn(3),
    images: [...document.images].map(i => i.naturalWidth),
  });
  console.info("finished");
})</script>"""


@pytest.fixture(scope="module")
def page(full_report):
    return (full_report / "index.html").read_text(encoding="utf-8")


def test_page_contains_escaped_summary_issues_audit_and_command(page):
    for expected in (
        "has the highest OOD Recall@20",
        "Kendall's tau",
        "The loss is NaN.",
        "It did <b>no</b> better.",
        "No graph.",
        "No leak.",
        "shiftrec run shop --out 'a <b>'",
        "come from generated data",
    ):
        assert expected in unescape(page)
    assert "<b>no</b>" not in page and "<script>alert" not in page and "<i>100" not in page


def test_page_links_resolve_to_anchor_or_file(page, full_report):
    links = set(re.findall('<a href="([^"]+)"', page))
    assert len(links) > 50
    for link in links:
        assert (
            f'id="{link[1:]}"' in page if link.startswith("#") else (full_report / link).is_file()
        )


@pytest.mark.skipif(not CHROMIUM, reason="requires Chromium")
def test_page_sorts_tables_and_shows_images_without_other_requests(page, special_names, tmp_path):
    (tmp_path / "index.html").write_text(
        page.replace("</body>", f"{INTERACTION_SCRIPT}</body>"), encoding="utf-8"
    )
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/index.html"
        command = [CHROMIUM, *CHROMIUM_FLAGS, f"--user-data-dir={tmp_path / 'profile'}", url]
        browser = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
        server.shutdown()

    # The content security policy forbids all other URLs, and a violation is a console error.
    (message,) = [line for line in browser.stderr.splitlines() if ":CONSOLE" in line]
    assert "finished" in message and requests == ["/index.html"]
    state = json.loads(unescape(re.search("<title>(.*?)</title>", browser.stdout)[1]))
    assert set(special_names) < set(state["names"])
    assert len(state["images"]) > 20 and all(state["images"])
    assert state["descending"][-1] == state["ascending"][-1] == "failed"
    drops = [
        float(text.rstrip("↑↓").replace("\N{MINUS SIGN}", "-")) for text in state["ascending"][:-1]
    ]
    assert drops == sorted(drops) and state["descending"][:-1] == state["ascending"][-2::-1]


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory): path.read_bytes() for path in paths}


def test_write_report_gives_equal_bytes_in_another_process(full_results, full_report, tmp_path):
    copy = shutil.copytree(
        full_results, tmp_path / "study", ignore=shutil.ignore_patterns("report")
    )
    code = f"import shiftrec.reports as r; r.write_report({str(copy)!r})"
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    expected, actual = read_files(full_report), read_files(copy / "report")
    assert actual.keys() == expected.keys()
    assert [name for name in expected if actual[name] != expected[name]] == []


def test_write_report_escapes_display_name_of_primary_plugin_metric(study):
    split, display = study.add_split(), r"=$\bad$ <b>_"
    for name, ood in {"a": 0.3, "b": 0.2}.items():
        study.add_runs(
            split,
            name,
            extra_metrics={"mine": {"iid": 0.5, "ood": ood}},
            metrics={"mine": {"display": display, "kind": "accuracy"}},
            validation_metric="mine",
            diagnostic_files=True,
        )
    # An unescaped name would be invalid mathtext in the figures.
    path = write_report(study.write_index(), metric="mine")
    page, table = (
        path.read_text(encoding="utf-8"),
        path.parent / "tables/shop-popularity-iid-scores",
    )
    assert f"a has the highest OOD {display}, at 0.3000." in unescape(page) and display not in page
    assert f'"\'{display} Drop %"' in table.with_suffix(".csv").read_text()
    assert r"=\$\\bad\$ \<b\>\_ OOD" in table.with_suffix(".md").read_text(encoding="utf-8")
    sources = "".join(file.read_text(encoding="utf-8") for file in path.parent.rglob("*.tex"))
    assert r"$<$b$>$\_" in sources and r"\bad" not in sources
