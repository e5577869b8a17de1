"""Mail for timing, built from the corpus once and kept in the work folder."""

import base64
import random
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, islice
from pathlib import Path

from benchmarks.command import Bench
from benchmarks.corpus import link_messages, paths, read_index, write_messages
from benchmarks.processes import note

_SEPARATOR = b"From benchmark@example.org Tue Mar  3 10:15:00 2026\n"
_OLD_SEPARATOR = re.compile(rb"\AFrom .*\n")
_NEEDS_QUOTING = re.compile(rb"\n(?=>*From )")
# A stale length that happens to end at a separator would make one message of many.
_CONTENT_LENGTH = re.compile(rb"\nContent-[Ll]ength:.*")
_BASE64_PICTURE = re.compile(rb"(\n\r?\n)((?:/9j/|iVBORw0KGgo|R0lGOD|UklGR)[A-Za-z0-9+/=\r\n]+)")
_ABOUT_10_KB = range(8_000, 12_001)
_VARIED = 10_000


def corpus_files(bench: Bench) -> list[Path]:
    """In random order, so that any first part is a fair sample."""
    split = "" if bench.scale == 1 else "train"  # a trial run leaves the test split alone
    files = paths(read_index(bench.corpus, "mail", split))
    random.Random(0).shuffle(files)
    return files


def mixed_mbox(bench: Bench, total: int) -> Path:
    def build(path: Path) -> None:
        with path.open("wb") as mbox:
            for raw in islice(_endlessly(corpus_files(bench)), total):
                entry = _NEEDS_QUOTING.sub(b"\n>", _CONTENT_LENGTH.sub(b"", _SEPARATOR + raw))
                mbox.write(entry.removesuffix(b"\n") + b"\n\n")

    return _kept(bench, f"mixed-{total}.mbox", build)


def mixed_folder(bench: Bench, total: int) -> Path:
    """The messages of `mixed_mbox`, one to a file."""
    return folder_of(bench, "mixed", total, lambda: _endlessly(corpus_files(bench)))


def mixed_maildir(bench: Bench, total: int) -> Path:
    def build(path: Path) -> None:
        for link in link_messages(path / "cur", files_in(mixed_folder(bench, total))):
            link.rename(link.with_name(f"{link.stem}.benchmark:2,S"))
        (path / "new").mkdir()
        (path / "tmp").mkdir()

    return _kept(bench, f"maildir-{total}", build)


def varied_files(bench: Bench) -> list[Path]:
    """Of 8 to 12 kB, for the servers."""

    def messages() -> Iterator[bytes]:
        return _endlessly([f for f in corpus_files(bench) if f.stat().st_size in _ABOUT_10_KB])

    return files_in(folder_of(bench, "10kB", bench.scaled(_VARIED, least=200), messages))


def folder_of(bench: Bench, name: str, total: int, messages: Callable[[], Iterable[bytes]]) -> Path:
    return _kept(bench, f"{name}-{total}", lambda to: write_messages(to, islice(messages(), total)))


def files_in(folder: Path) -> list[Path]:
    return sorted(folder.iterdir())


def preload(places: Iterable[Path]) -> None:
    """Bring files into the page cache, so that the filter timed first does not pay for the disk."""
    buffer = bytearray(1 << 20)
    for place in places:
        if place.is_dir():
            preload(place.iterdir())
            continue
        with place.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def _endlessly(files: Sequence[Path]) -> Iterator[bytes]:
    for lap in count():
        for file in files:
            raw = _OLD_SEPARATOR.sub(b"", file.read_bytes())
            yield _with_new_pictures(raw, lap) if lap else raw


def _with_new_pictures(raw: bytes, lap: int) -> bytes:
    """filterd remembers pictures by their bytes, and must not gain from a repeated corpus.

    The few pictures in data: URIs stay as they are, as logos do in real mail.
    """

    def mark(found: re.Match[bytes]) -> bytes:
        letters = re.sub(rb"[=\s]", b"", found[2])
        picture = base64.b64decode(letters + (b"A" if len(letters) % 4 == 1 else b"") + b"==")
        return found[1] + base64.encodebytes(picture + b"lap %d" % lap)  # decoders ignore the tail

    return _BASE64_PICTURE.sub(mark, raw)


def _kept(bench: Bench, name: str, build: Callable[[Path], object]) -> Path:
    path = bench.work / ("inputs" if bench.scale == 1 else "trial-inputs") / name
    if not path.exists():
        note(f"building {name}, which later runs will not repeat")
        path.parent.mkdir(exist_ok=True)
        with bench.scratch() as folder:  # so that an interrupted build leaves nothing behind
            build(folder / name)
            shutil.move(folder / name, path)
    return path
