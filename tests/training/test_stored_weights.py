"""Only training opens the Keras weights in an earlier release's bundle."""

from pathlib import Path

import numpy as np
from PIL import Image

from tests.support.processes import scan_rows

STORED = Path(__file__).parent.parent / "stored" / "1"


def retrained(train, tmp_path, *arguments):
    """The stored bundle's verdicts on a note and a picture, before and after one more epoch."""
    start, out = STORED / "model", tmp_path / "model"
    train(*arguments, "--model", start, "--start=shipped", "--epochs=1", "--out", out)
    mail = [STORED / "mail/note.eml", STORED / "mail/picture.eml"]
    return (scan_rows(*mail, "--model", model) for model in (start, out))


def test_the_text_network_trains_on(tmp_path, train):
    rows = (f"ham,fig {'plum ' * n}\nspam,saw {'nail ' * n}\n" for n in range(12))
    (tmp_path / "table.csv").write_text("".join(rows))
    before, after = retrained(train, tmp_path, "text", tmp_path / "table.csv")
    assert after[0]["text_score"] != before[0]["text_score"]
    assert after[0]["text_score"] < 0.5
    assert after[1]["image_score"] == before[1]["image_score"]


def test_the_picture_network_trains_on(tmp_path, train):
    rng = np.random.default_rng(0)
    for label, cells in (("ham", 3), ("spam", 30)):
        (tmp_path / label).mkdir()
        for number in range(12):
            noise = Image.fromarray(rng.integers(0, 256, (cells, cells, 3), np.uint8))
            noise.resize((120, 120)).save(tmp_path / label / f"{number}.png")
    before, after = retrained(train, tmp_path, "image", tmp_path)
    assert after[1]["image_score"] != before[1]["image_score"]
    assert after[1]["image_score"] > 0.5
    assert after[0]["text_score"] == before[0]["text_score"]
