import pytest

from filterd.config import Config
from filterd.doctor import model
from filterd.doctor.findings import Level
from filterd.errors import FilterdError


def levels(**settings):
    return [(found.subject, found.level) for found in model.check_model(Config(**settings))]


def no_gpu(config):
    raise FilterdError("none was found")


@pytest.mark.parametrize(
    ("device", "has_driver", "check_gpu", "level"),
    [
        ("gpu", False, no_gpu, Level.FAULT),
        ("auto", False, no_gpu, Level.SKIPPED),
        ("auto", True, no_gpu, Level.WARNING),
        ("auto", True, lambda config: "a GPU", Level.OK),
        ("cpu", True, lambda config: "a GPU", Level.SKIPPED),
    ],
)
def test_a_missing_gpu_is_a_fault_only_if_one_is_required(
    monkeypatch, tmp_path, device, has_driver, check_gpu, level
):
    monkeypatch.setattr(model, "NVIDIA_DRIVER", tmp_path if has_driver else tmp_path / "absent")
    monkeypatch.setattr(model, "check_gpu", check_gpu)
    assert levels(device=device) == [("model", Level.OK), ("GPU", level)]


def test_a_folder_that_is_no_model(tmp_path):
    assert levels(model=tmp_path) == [("model", Level.FAULT), ("GPU", Level.SKIPPED)]


def test_damaged_learned_state_is_not_blamed_on_the_model(tmp_path):
    (tmp_path / "learned.sqlite").write_bytes(b"not a database" * 100)
    assert levels(state_dir=tmp_path, device="cpu")[0] == ("model", Level.OK)


def test_a_threshold_that_flags_everything():
    assert ("model", Level.WARNING) in levels(threshold=1e-12, device="cpu")
