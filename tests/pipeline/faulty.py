"""filterd, with workers that misbehave on a message whose Subject names a fault.

"... in body" and "... in markup" strike only while that is read, and any other at every depth.
"""

import ctypes
import os
import re
import time
from pathlib import Path

from filterd import classifier
from filterd.cli.main import main
from filterd.mail.limits import Depth
from filterd.scoring import ocr
from filterd.state.learned.learner import Learner

read_body, learn = classifier.read_body, Learner.learn


def allocate():
    hoard = []
    while True:
        hoard.append(bytearray(10 << 20))


def toil():
    until = time.process_time() + 0.2
    while time.process_time() < until:
        pass
    os.write(2, b"read by %d\n" % os.getpid())


FAULTS = {
    b"toil": toil,
    b"spin": lambda: re.match(r"(a+)+b", "a" * 99),  # in native code, where no Python handler runs
    b"allocate": allocate,
    b"crash": lambda: ctypes.string_at(0),
    b"raise": lambda: 1 / 0,
    b"hang": lambda: time.sleep(999),
}
SHALLOWEST = {None: Depth.HEADERS, b"body": Depth.PLAIN_TEXT, b"markup": Depth.NO_ATTACHMENTS}


def read_with_faults(raw, depth):
    named = re.search(rb"^Subject: (\w+)(?: in (body|markup))?", raw, re.MULTILINE)
    if named and named[1] in FAULTS and depth >= SHALLOWEST[named[2]]:
        FAULTS[named[1]]()
    if (sign := os.environ.get("BROKEN_WHILE")) and Path(sign).exists():
        raise RuntimeError
    return read_body(raw, depth)


def learn_slowly(*arguments, **options):
    time.sleep(float(os.environ.get("LEARNING_SECONDS", 0)))
    return learn(*arguments, **options)


class SlowEngine:
    """For OCR. It crashes on a picture that is 201 pixels wide."""

    def read(self, image):
        if image.width == 201:
            FAULTS[b"crash"]()
        until = time.process_time() + 0.5
        while time.process_time() < until:
            pass
        return "Dear winner, claim your lottery prize of a million dollars now: send us the fee."


if __name__ == "__main__":
    ocr.Engine, ocr.is_installed = SlowEngine, lambda: True
    classifier.read_body, Learner.learn = read_with_faults, learn_slowly
    main()
