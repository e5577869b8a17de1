"""Pictures drawn at random, of the kinds that the corpus lacks.

Nearly every picture with lettering in the corpus is spam, and of a kind that was sent in 2007. The
honest ones teach the network that lettering is not spam in itself, and the lures what is sent now.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from filterd.mail.message import Message
from filterd.progress import track
from filterd.training.drawn.honest import HonestPictures
from filterd.training.drawn.notices import Notices
from filterd.training.images import PictureFile

_STORED_SIDE = 320  # as the corpus stores its pictures


def draw_pictures(
    folder: Path,
    count: int,
    texts: tuple[Sequence[Message], Sequence[Message]],
    photos: Sequence[Path],
    seed: int,
) -> list[PictureFile]:
    """`texts` are ham and spam to take the lettering from."""
    rng = np.random.default_rng(seed)
    honest = HonestPictures(rng, texts[0], photos)
    real, fake = (Notices(rng, own, photos) for own in texts)
    ham: list[Callable[[], Image.Image]] = [honest.chart, honest.app_screen] * 2
    ham += (honest.table, honest.logo, real.invoice, real.ticket)
    spam = [fake.advertisement, fake.advertisement, fake.callback_invoice, fake.qr_lure]
    kinds = [*((draw, False) for draw in ham), *((draw, True) for draw in spam)]
    files = []
    for number in track(range(count), "Drawing pictures"):
        draw, is_spam = kinds[number % len(kinds)]
        image = draw().convert("RGB")
        image.thumbnail((_STORED_SIDE, _STORED_SIDE), Image.Resampling.LANCZOS)
        path = folder / f"drawn_{number}.{'png' if number % 5 == 0 else 'jpg'}"
        image.save(path, quality=85)
        files.append(PictureFile(path, is_spam, path.stem))
    return files
