"""Changing an input at random, with a liking for the long repeats that show a cost's growth."""

import random
from collections.abc import Sequence


def mutated(
    data: bytes, rng: random.Random, seeds: Sequence[bytes], words: Sequence[bytes], most: int
) -> bytes:
    """At most `most` bytes."""
    for _ in range(rng.choice((1, 1, 2, 3, 6))):
        at = _place(data, rng)
        end, room = at, max(most - len(data), 0)
        match rng.randrange(8):
            case 0:
                new = rng.randbytes(rng.choice((1, 1, 2, 4)))
                end += len(new)
            case 1:
                new, end = b"", at + len(_piece(data, at, rng))
            case 2:
                other = rng.choice(seeds)
                new = _piece(other, _place(other, rng), rng)
            case 3:
                new = rng.choice(words)
            case 4:
                new = rng.choice(words)
                end += len(new)
            case 5:
                new = _repeated(_piece(data, at, rng), rng, room)
            case 6:
                new = _repeated(b"".join(rng.choices(words, k=rng.randint(1, 3))), rng, room)
            case _:  # numbered, so that no two are alike
                word, tail = rng.choices(words, k=2)
                count = min(rng.choice((30, 3000, 50_000)), room // (len(word + tail) + 5))
                new = b"".join(b"%b%d%b" % (word, number, tail) for number in range(count))
        data = data[:at] + new + data[end:]
    return data[:most]


def grown(data: bytes, rng: random.Random, most: int) -> bytes:
    """With one of its pieces repeated until it has about `most` bytes."""
    at = _place(data, rng)
    piece = _piece(data, at, rng) or b"\n"
    return data[:at] + piece * (max(most - len(data), 0) // len(piece)) + data[at:]


def _place(data: bytes, rng: random.Random) -> int:
    """Often near the start, where a grown input still has its structure, or at a line's start."""
    at = rng.randint(0, min(len(data), rng.choice((600, len(data)))))
    return data.rfind(b"\n", 0, at) + 1 if rng.random() < 0.3 else at


def _piece(data: bytes, at: int, rng: random.Random) -> bytes:
    piece = data[at : at + rng.randint(1, rng.choice((4, 40, 400, 4000)))]
    return piece[: piece.rfind(b"\n") + 1 or None] if rng.random() < 0.5 else piece


def _repeated(piece: bytes, rng: random.Random, room: int) -> bytes:
    fitting = room // max(len(piece), 1)
    return piece * min(rng.choice((10, 2000, 20_000, fitting // 2, fitting)), fitting)
