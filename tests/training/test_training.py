import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from filterd.classifier import Classifier
from filterd.config import Config
from filterd.mail.message import read_message
from filterd.mailboxes.sources import Sources
from filterd.scoring.bundle import Bundle, ImageSpec
from filterd.scoring.engine import OnnxNetwork
from filterd.scoring.text_reader import text_reader
from filterd.training import networks
from filterd.training.images import find_pictures
from filterd.training.splits import validation_mask
from filterd.training.text import text_scorer
from tests.support.mail import SAMPLE, mbox, message, picture_bytes
from tests.support.processes import filterd, scan_rows

FRUIT, TOOLS = "apple pear plum fig melon grape".split(), "saw drill nail vice chisel awl".split()


def phrases(words, count=60):
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(words, 6)) for _ in range(count)]


def assert_keras_and_onnx_agree(directory):
    bundle, raws = Bundle(directory), [stored.raw for stored in Sources([SAMPLE])]
    scorer = text_scorer(networks.load_network(bundle, "text"), text_reader(bundle))
    keras_text = [it.log_odds for it in scorer.wordings(list(map(read_message, raws)))]
    explained = Classifier(Config(model=directory)).examine(raws)
    onnx_text = [found.text_log_odds for _, found in explained]
    assert keras_text == pytest.approx(onnx_text, abs=1e-3)
    side = bundle.manifest.image.side
    inputs = {"pixels": np.random.default_rng(0).integers(0, 256, (3, side, side, 3), np.uint8)}
    keras_image = networks.log_odds_model(networks.load_network(bundle, "image")).predict_on_batch(
        inputs
    )
    assert keras_image[:, 0] == pytest.approx(OnnxNetwork(bundle, "image")(inputs), abs=1e-3)


def test_keras_and_onnx_agree_on_the_shipped_model():
    assert_keras_and_onnx_agree(None)


def test_the_reference_picture_network_has_its_published_size():
    assert networks.image_network(ImageSpec("cnn", 150, 0)).count_params() == 3_453_121


@pytest.mark.parametrize("network", ["conv1d", "pooled"])
def test_a_table_trains_a_model_that_scans(tmp_path, train, network):
    rows = [f"ham,{text}" for text in phrases(FRUIT)] + [f"spam,{text}" for text in phrases(TOOLS)]
    (tmp_path / "table.csv").write_text("\n".join(rows))
    out = tmp_path / "model"
    done = train("text", tmp_path / "table.csv", "--network", network, "--epochs=2", "--out", out)
    assert "validation accuracy 100.00%" in done.stdout
    assert "epoch 2" in done.stderr
    unseen = mbox(*(message(" ".join(words), "", From=None) for words in (FRUIT, TOOLS)))
    assert [row["verdict"] for row in scan_rows("-", "--model", out, stdin=unseen)] == [
        "ham",
        "spam",
    ]
    assert Image.open(out / "text-curves.png").format == "PNG"
    assert_keras_and_onnx_agree(out)


def test_going_on_from_the_shipped_weights_is_repeatable(tmp_path, train):
    for label, words in (("ham", FRUIT), ("spam", TOOLS)):
        (tmp_path / label).write_bytes(mbox(*map(message, phrases(words))))
    command = ["text", "--ham", tmp_path / "ham", "--spam", tmp_path / "spam"]
    command += ["--start=shipped", "--epochs=1", "--out", tmp_path / "model"]
    train(*command)
    first = Bundle(tmp_path / "model").manifest
    assert b"--overwrite" in filterd("train", *command, status=1).stderr
    filterd("train", *command, "--overwrite")
    assert Bundle(tmp_path / "model").manifest.fusion == first.fusion
    assert first.text == Bundle().manifest.text
    assert first.sha256["text.onnx"] != Bundle().manifest.sha256["text.onnx"]


def write_pictures(folder):
    rng = np.random.default_rng(0)
    for label, cells in (("ham", 3), ("spam", 60)):
        (folder / label).mkdir()
        for number in range(12):
            noise = Image.fromarray(rng.integers(0, 256, (cells, cells, 3), np.uint8))
            noise.resize((120, 120)).save(folder / label / f"{number}.png")


def test_folders_of_pictures_train_a_model(tmp_path, train, caplog):
    write_pictures(tmp_path)
    (tmp_path / "ham/notes.txt").write_text("not a picture")
    done = train("image", tmp_path, "--epochs=2", "--out", tmp_path / "model")
    assert "cnn: validation accuracy" in done.stdout
    assert "AUC 1.0000" in done.stdout
    assert "notes.txt: not a picture" in caplog.text
    assert Bundle(tmp_path / "model").manifest.image.side == 150
    assert_keras_and_onnx_agree(tmp_path / "model")


def test_a_recompressed_picture_is_its_original_s_twin(tmp_path):
    write_pictures(tmp_path)
    original = Image.open(tmp_path / "spam/0.png")
    (tmp_path / "spam/0.jpg").write_bytes(picture_bytes(original, "JPEG", quality=95))
    groups = {p.path.name: p.group for p in find_pictures([], [tmp_path / "spam"])}
    assert groups["0.jpg"] == groups["0.png"]
    assert len(set(groups.values())) == 12


def test_duplicates_stay_on_one_side():
    groups = np.arange(300) % 70
    held = validation_mask(groups.tolist(), (groups < 20).tolist(), np.random.default_rng(0))
    assert not set(groups[held]) & set(groups[~held])
    assert 30 < held.sum() < 70


def test_without_tensorflow_scan_works_and_train_says_what_it_needs(tmp_path):
    def run(*arguments):
        absent = ["tensorflow", "keras", "pandas", "matplotlib", "scipy"]
        script = f"import sys; sys.modules.update(dict.fromkeys({absent})); import filterd.__main__"
        return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)

    assert run("scan", SAMPLE).returncode == run("learn", "--ham", SAMPLE).returncode == 0
    (line,) = run("train", "text", "table.csv", "--out", tmp_path).stderr.splitlines()
    assert b"needs the train extra" in line
