import hashlib
import io
import json
import shutil

import numpy as np
import pytest

from filterd.classifier import Classifier
from filterd.config import Config
from filterd.errors import FilterdError
from filterd.scoring.bundle import SHIPPED


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "model")


def edit_manifest(bundle, change):
    manifest = json.loads((bundle / "bundle.json").read_text())
    change(manifest)
    (bundle / "bundle.json").write_text(json.dumps(manifest))


def replace_file(bundle, name, content):
    (bundle / name).write_bytes(content)
    edit_manifest(bundle, lambda m: m["sha256"].update({name: hashlib.sha256(content).hexdigest()}))


def stored(**arrays):
    content = io.BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()


def pickled():
    return stored(established=np.array([print]), brands=np.array([print]))


@pytest.mark.parametrize(
    ("damage", "error"),
    [
        (lambda b: (b / "text.onnx").write_bytes(b"cut"), "text.onnx does not match its checksum"),
        (lambda b: (b / "image.onnx").unlink(), "image.onnx: No such file"),
        (lambda b: (b / "bundle.json").unlink(), "not a model bundle"),
        (lambda b: (b / "bundle.json").write_text("{"), "damaged: bundle.json"),
        (lambda b: edit_manifest(b, lambda m: m.update(format=3)), "has format 3"),
        (lambda b: edit_manifest(b, lambda m: m.pop("text")), "text is missing"),
        (lambda b: edit_manifest(b, lambda m: m["image"].update(side=99)), "does not fit"),
        (lambda b: edit_manifest(b, lambda m: m["sha256"].update({"../x": ""})), "outside"),
        (lambda b: replace_file(b, "text.onnx", b"junk"), "not a network"),
        (lambda b: replace_file(b, "domains.npz", pickled()), "allow_pickle"),
        (lambda b: replace_file(b, "passages.npz", stored(weights=[1])), "does not fit"),
        (lambda b: replace_file(b, "passages.npz", stored(weights=[0.5])), "whole numbers"),
        (lambda b: replace_file(b, "lists.npz", stored(words=np.zeros(9))), "damaged: lists.npz"),
        (lambda b: replace_file(b, "names.npz", b""), "damaged: names.npz"),
        (lambda b: replace_file(b, "names.npz", stored(names=[1])[:60]), "damaged: names.npz"),
        (lambda b: edit_manifest(b, lambda m: m["fusion"].update(excused=7)), "between 0 and 1"),
        (lambda b: edit_manifest(b, lambda m: m["text"].update(meanings=False)), "does not fit"),
    ],
)
def test_a_damaged_bundle_is_refused(bundle, damage, error):
    damage(bundle)
    with pytest.raises(FilterdError, match=error):
        Classifier(Config(model=bundle))


def test_the_shipped_bundle_is_small_enough():
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) <= 30_000_000
