"""No regular expression that meets mail takes time beyond its input's length."""

import importlib
import inspect
import pkgutil
import re
import time
import timeit
from itertools import product

import pytest

import filterd.checks
from filterd.mail.headers import FieldParser

MODULES = [
    *(
        f"filterd.mail.{name}"
        for name in "entity field_values folding headers mime pictures received splice transfer "
        "urls".split()
    ),
    *(found.name for found in pkgutil.walk_packages(filterd.checks.__path__, "filterd.checks.")),
    *("filterd.scoring.tokens", "filterd.submission", "filterd.web.report.headers"),
]
LENGTH, LONGER = 3000, 60_000
MOST_SECONDS = 0.15  # for the longer run, which takes a quadratic pattern seconds
OPENINGS = ["", "<", '"', "(", "a@", "=?a", "; a=", "://", "\nto:"]
PHRASES = ["AAA", '\\"', "a.", "=?a?q?", "a=b ", "a\u2060", "1 ", ".exe", ".pdf ", "www.", "(a)"]


def patterns():
    """Each with the method that it is used by: one that is only anchored need not be searched."""
    for module in map(importlib.import_module, MODULES):
        source = inspect.getsource(module)
        for name, value in vars(module).items():
            if isinstance(value, re.Pattern):
                is_searched = re.search(rf"\b{name}\.(search|find|sub|split)", source)
                call = value.findall if is_searched else value.fullmatch
                yield pytest.param(value, call, id=f"{module.__name__}.{name}")
    parser = FieldParser("to", "x-a")
    for method in (parser.as_written, parser.by_name, parser.removed_from):
        yield pytest.param(re.compile(b"\nto:\t"), method, id=method.__name__)


def seconds(pattern, call, opening, unit, length):
    text = opening + unit * (length // len(unit)) + "\1"
    subject = text if isinstance(pattern.pattern, str) else text.encode()
    timer = timeit.Timer(lambda: call(subject), timer=time.process_time)  # which collects nothing
    taken = timer.timeit(1)
    return taken if taken < MOST_SECONDS else timer.timeit(1)  # a shared machine can stall once


def slowest(pattern, call):
    """Runs of the pattern's own signs are tried short, and the slowest of them long."""
    source = pattern.pattern
    source = source if isinstance(source, str) else source.decode("latin-1")
    signs = sorted({*" \n\raA1\0\u2060", *re.findall(r"""[-!"$&(./:;<=>@\[\\_]""", source)})
    runs = [*product(OPENINGS, signs + PHRASES), *(("", a + b) for a, b in product(signs, signs))]
    runs.sort(key=lambda run: seconds(pattern, call, *run, LENGTH))
    return max((seconds(pattern, call, *run, LONGER), run) for run in runs[-4:])


@pytest.mark.parametrize(("pattern", "call"), list(patterns()))
def test_long_runs_take_linear_time(pattern, call):
    taken, run = slowest(pattern, call)
    assert taken < MOST_SECONDS, run


def test_a_pattern_that_backtracks_is_noticed():
    pattern = re.compile(r"<a*a*b")
    assert slowest(pattern, pattern.match)[0] > MOST_SECONDS
