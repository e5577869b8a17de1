"""The package, installed away from the checkout, with the dependencies that are here already."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.lab import program
from tests.support.mail import SAMPLE

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_scans(tmp_path, origin):
    def uv(*arguments):
        offline = ("--offline", "--no-build-isolation", "--python", sys.executable)
        subprocess.run([program("uv"), "--quiet", *arguments, *offline], check=True, cwd=tmp_path)

    if origin == "wheel":
        uv("build", ROOT, "--out-dir", "dist")  # by way of the source distribution
        (package,) = tmp_path.glob("dist/*.whl")
    else:
        package = f"git+{ROOT.as_uri()}"
    uv("pip", "install", "--no-deps", "--target", "site", package)
    script = "from filterd.scoring.bundle import SHIPPED; print(SHIPPED); import filterd.__main__"
    output = subprocess.check_output(
        [sys.executable, "-c", script, "scan", SAMPLE],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        text=True,
    )
    assert output.startswith(str(tmp_path / "site"))
    assert "8 messages" in output
