"""The figures in docs/scanning.md: python -m tests.report.timing MESSAGES"""

import resource
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from filterd.web.report import Report
from tests.report.verdicts import REQUIRED, archive
from tests.support.browser import Browser

_HOP = (
    b"Received: from a.example.net ([192.0.2.1])\n\tby mx.example.org with ESMTPS id 0123456789\n"
)
_OTHER_HEADERS = _HOP * 5 + (b"X-Other: " + b"abcdefgh " * 8 + b"\n") * 26


def _peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


@contextmanager
def _timed(name):
    started = time.perf_counter()
    yield
    print(f"{name}: {time.perf_counter() - started:.2f} s")


def _write(path, size):
    report, before, seconds = Report(REQUIRED), _peak_megabytes(), 0
    for number, (head, verdict) in enumerate(archive(size)):
        source = f"/home/ann/Maildir/cur/17000{number}.M123456P1234.mail.example.org,S=12345:2,S"
        started = time.thread_time()
        report.add(source, 0, head + _OTHER_HEADERS, verdict)
        seconds += time.thread_time() - started
    print(f"add: {seconds:.2f} s of CPU")
    with _timed("write"), path.open("wb") as file:
        report.write(file)
    print(f"memory: {_peak_megabytes() - before} MB, file: {path.stat().st_size / 1e6:.0f} MB")


def _use(path):
    with closing(Browser(path.with_name("profile"))) as browser:
        with _timed("open"):
            browser.open(path)
        for column in ("subject", "sender", "reasons", "day", "points"):
            with _timed(f"sort by {column}"):
                browser.click(f"th.{column} button")
        with _timed("search"):
            browser.search("prize 2023")


if __name__ == "__main__":
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        _write(Path(folder, "report.html"), int(sys.argv[1]))
        _use(Path(folder, "report.html"))
