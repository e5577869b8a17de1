"""`filterd train all`, on an invented corpus and with a stand-in for the word vectors' teacher."""

import json
import lzma
import os
import string
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from filterd.training.known_names import LIST_FILES
from tests.support.mail import mbox, message, picture_bytes
from tests.support.processes import filterd, scan_rows

TEACHER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
WORDS = {
    "ham": "apple pear plum fig melon grape".split(),
    "spam": "saw drill nail vice chisel awl".split(),
}
# The real command, with every step but a short schedule.
BRIEFLY = """
from unittest.mock import patch
from filterd.training import images, recipe, text
patch.multiple(recipe, _FOLDS=2, _TEXT_EPOCHS=1, _IMAGE_EPOCHS=2, _DRAWN_PICTURES=12).start()
few = recipe.read_written()[::10]
patch.multiple(recipe, read_written=lambda: few).start()
patch.multiple(text, _LEAST_EPOCH=0).start()
patch.multiple(images, _BATCH=8).start()
import filterd.__main__
"""


def letter(label, rng, sender="someone@example.org"):
    return message(" ".join(rng.choice(WORDS[label], 30)), "", From=sender)


def picture(label, rng):
    cells = {"ham": 3, "spam": 60}[label]
    noise = Image.fromarray(rng.integers(0, 256, (cells, cells, 3), np.uint8))
    return picture_bytes(noise.resize((120, 120)))


def write_part(folder, make, suffix):
    """The test split is listed but absent, so opening any of it fails."""
    rows = ["file source suite group sender_real"]
    for label in WORDS:
        (folder / "train" / label).mkdir(parents=True)
        rows.append(f"test/{label}/0.{suffix} invented today unseen yes")
        for number in range(24):
            name = f"train/{label}/{number}.{suffix}"
            (folder / name).write_bytes(make(label))
            rows.append(f"{name} invented today {label}-{number} yes")
    (folder / "index.tsv").write_text("\n".join(rows).replace(" ", "\t"))


@pytest.fixture
def corpus(tmp_path):
    corpus, rng = tmp_path / "corpus", np.random.default_rng(0)
    write_part(corpus / "mail", lambda label: letter(label, rng), "eml")
    write_part(corpus / "images", lambda label: picture(label, rng), "png")
    ranks = b"domain\trank\nquillfeather.com\t1000\nexample.org\t50000\n"
    (corpus / "domains.tsv.xz").write_bytes(lzma.compress(ranks))
    for name in LIST_FILES:
        (corpus / "lists" / name).parent.mkdir(parents=True, exist_ok=True)
        (corpus / "lists" / name).write_text("# as published\n\nlisted.net\n")
    return corpus


def teacher_tokenizer():
    pieces = ["<unk>", "▁", *string.ascii_letters, *(f"▁{word}" for word in WORDS["ham"])]
    vocabulary = [[piece, -1.0] for piece in pieces]
    return {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"},
        "model": {"type": "Unigram", "unk_id": 0, "vocab": vocabulary},
    }


def teacher_weights(width=72):
    """A BERT of twelve layers, at random."""
    rng, weights = np.random.default_rng(0), {}
    norms = ["embeddings"]
    for kind in ("word", "position", "token_type"):
        weights[f"embeddings.{kind}_embeddings.weight"] = rng.normal(size=(128, width))
    for layer in (f"encoder.layer.{number}" for number in range(12)):
        norms += [f"{layer}.attention.output", f"{layer}.output"]
        names = [f"attention.self.{role}" for role in ("query", "key", "value")]
        for name in (*names, "attention.output.dense", "intermediate.dense", "output.dense"):
            weights[f"{layer}.{name}.weight"] = rng.normal(0, 0.05, (width, width))
            weights[f"{layer}.{name}.bias"] = np.zeros(width)
    for name in norms:
        weights[f"{name}.LayerNorm.weight"] = np.ones(width)
        weights[f"{name}.LayerNorm.bias"] = np.zeros(width)
    return {name: array.astype(np.float32) for name, array in weights.items()}


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("HF_", "HUGGINGFACE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "huggingface"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return tmp_path / "huggingface/hub"


def install_teacher(hub_cache):
    folder, revision = hub_cache / f"models--{TEACHER.replace('/', '--')}", "0" * 40
    snapshot = folder / "snapshots" / revision
    snapshot.mkdir(parents=True)
    (folder / "refs").mkdir()
    (folder / "refs/main").write_text(revision)
    (snapshot / "tokenizer.json").write_text(json.dumps(teacher_tokenizer()))
    save_file(teacher_weights(), snapshot / "model.safetensors")


def test_a_corpus_trains_a_whole_bundle(tmp_path, corpus, hub_cache):
    install_teacher(hub_cache)
    out, rng = tmp_path / "model", np.random.default_rng(1)
    command = [sys.executable, "-c", BRIEFLY, "train", "all", corpus, "--out", out]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "today, plain, cross-validated: AUC 1.0000" in done.stderr

    impostor = letter("ham", rng, "Quillfeather <help@elsewhere.net>")
    pictured = [message("", "", attach=[("a.png", picture(label, rng))]) for label in WORDS]
    unseen = mbox(letter("ham", rng), letter("spam", rng), impostor, *pictured)
    ham, spam, impostor, honest, dishonest = scan_rows("-", "--model", out, stdin=unseen)
    assert (ham["verdict"], spam["verdict"]) == ("ham", "spam")
    assert any("brand" in reason for reason in impostor["reasons"])
    assert honest["image_score"] < dishonest["image_score"]

    # Learning needs the bundle's anchors.
    raw = message("apple pear plum, by the crate, straight from our orchard to your door", "")
    other = {"ham": "spam", "spam": "ham"}[scan_rows("-", "--model", out, stdin=raw)[0]["verdict"]]
    filterd("learn", f"--{other}", "-", "--model", out, stdin=raw)
    assert scan_rows("-", "--model", out, stdin=raw)[0]["verdict"] == other


def test_a_teacher_that_cannot_be_fetched_is_named_before_any_work(tmp_path, corpus, hub_cache):
    (corpus / "mail/train/ham/0.eml").unlink()
    errors = filterd("train", "all", corpus, "--out", tmp_path / "model", status=1).stderr.decode()
    assert "Traceback" not in errors
    assert TEACHER in errors.splitlines()[-1]
