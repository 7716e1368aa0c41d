"""The processes that extract text."""

import subprocess
import sys
from concurrent.futures import CancelledError
from contextlib import closing

import psutil
import pytest

from crawler_project.errors import CrawlError
from crawler_project.processing.extractor import Extractor
from tests.support.cluster import ROOT
from tests.support.documents import document, endless_pdf
from tests.support.waiting import wait_until

PAGE, ENDLESS = document("<p>Kilns"), document(endless_pdf(), "pdf")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def children(pid=None):
    found = (each for each in psutil.Process(pid).children() if not has_ended(each))
    return [each for each in found if "text_process" in " ".join(each.cmdline())]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_one_process_starts_when_needed_and_is_replaced_if_it_is_killed(monkeypatch):
    monkeypatch.setattr("crawler_project.processing.extractor._SLOW", 60)
    with closing(Extractor()) as extractor:
        assert not children()
        assert extractor.submit(PAGE).result().text == "Kilns"
        [child] = children()
        child.kill()
        assert extractor.submit(PAGE).result().text == "Kilns"
    assert not children()


def test_a_document_that_overruns_harms_no_other(monkeypatch):
    monkeypatch.setattr("crawler_project.processing.extractor._SLOW", 60)
    with closing(Extractor(time_limit=1)) as extractor:
        extractor.submit(PAGE).result()
        children()[0].suspend()
        stuck, other = extractor.submit(PAGE), extractor.submit(PAGE)
        assert (stuck.result().error, other.result().text) == (
            "timeout: no text after 1 s",
            "Kilns",
        )


def test_others_pass_a_slow_document_and_close_cancels_it(monkeypatch):
    monkeypatch.setattr("crawler_project.processing.extractor._SLOW", 0.1)
    with closing(Extractor()) as extractor:
        extractor.submit(PAGE).result()
        children()[0].suspend()
        stuck = extractor.submit(PAGE)
        assert (extractor.submit(PAGE).result().text, stuck.done()) == ("Kilns", False)
    with pytest.raises(CancelledError):
        stuck.result()
    assert not children()


@linux_only
def test_a_document_that_needs_too_much_memory_harms_no_other(monkeypatch, tmp_path):
    lower = "import crawler_project.rules.documents as rules; rules._LEAST_MEMORY = 2**27"
    (tmp_path / "sitecustomize.py").write_text(lower)
    monkeypatch.syspath_prepend(tmp_path)
    with closing(Extractor()) as extractor:
        assert extractor.submit(ENDLESS).result().error.startswith(("memory:", "crashed:"))
        assert extractor.submit(PAGE).result().text == "Kilns"


def test_a_process_that_does_not_start_is_an_error_of_the_crawl(monkeypatch):
    monkeypatch.setattr(sys, "executable", "false")
    with closing(Extractor()) as extractor, pytest.raises(CrawlError, match="does not start"):
        extractor.submit(PAGE).result()


WORKER = """
from crawler_project.processing.extractor import Extractor
from tests.support.documents import document
Extractor(time_limit=90).submit(document("Kilns", "plain")).result()
"""
# No thread and no handler of a signal can run during this call.
STUCK = """
import crawler_project.extract.text as text, pathlib
text.extract_text = lambda _: (pathlib.Path("busy").touch(), sum(range(10**15)))
"""


@linux_only
def test_a_busy_process_ends_with_a_worker_that_is_killed(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(STUCK)
    environment = {"PYTHONPATH": f"{tmp_path}:{ROOT}"}
    with subprocess.Popen([sys.executable, "-c", WORKER], cwd=tmp_path, env=environment) as worker:
        try:
            wait_until((tmp_path / "busy").exists, "the process to be busy")
            [child] = children(worker.pid)
        finally:
            worker.kill()
    wait_until(lambda: has_ended(child), "its end")
