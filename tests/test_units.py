"""The order that systemd gives filterd.service among Debian's own units."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.lab import program
from tests.support.processes import FILTERD

UNIT = Path(__file__).parent.parent / "systemd" / "filterd.service"
GENERATORS = Path("/lib/systemd/system-generators")


@pytest.mark.parametrize("server", ["postfix", "dovecot", "spamass-milter"])
def test_filterd_starts_before_the_unit_that_runs_the_server(tmp_path, server):
    program(server)
    (tmp_path / UNIT.name).write_text(re.sub(r"(?<=ExecStart=)\S+", FILTERD, UNIT.read_text()))
    # Some units, and the links between them, exist only once these have run at boot.
    for name in ("postfix-instance-generator", "systemd-sysv-generator"):
        if (GENERATORS / name).exists():
            subprocess.run([GENERATORS / name, *[tmp_path] * 3], check=True, capture_output=True)

    def describe(unit):
        done = subprocess.run(
            [program("systemd-analyze"), "verify", "--man=no", unit, UNIT.name],
            env=os.environ | {"SYSTEMD_UNIT_PATH": f"{tmp_path}:", "SYSTEMD_LOG_LEVEL": "debug"},
            capture_output=True,
            text=True,
            check=True,
        )
        return done.stdout.partition(f"-> Unit {UNIT.name}")[0]

    named = describe(f"{server}.service")
    instances = re.findall(rf"Wants: ({server}@\S*\.service)", named)
    units = [named, *map(describe, instances)]
    running = [unit for unit in units if re.search(r"Command Line: (?!/bin/true)", unit)]
    assert running
    for unit in running:
        assert f"After: {UNIT.name}" in unit


def test_the_timer_and_its_service_are_valid_and_run_commands_that_exist(tmp_path):
    for unit in UNIT.parent.glob("filterd-digest.*"):
        (tmp_path / unit.name).write_text(re.sub(r"(?<=ExecStart=)\S+", FILTERD, unit.read_text()))
    verify = [program("systemd-analyze"), "verify", "--man=no", *tmp_path.iterdir()]
    done = subprocess.run(verify, capture_output=True, text=True, check=True)
    assert "filterd-digest" not in done.stderr
    commands = re.findall(r"ExecStart=(.*)", (tmp_path / "filterd-digest.service").read_text())
    assert [it.split()[2] for it in commands] == ["expire", "digest"]
    for command in commands:
        subprocess.run([*command.split()[:3], "--help"], check=True, capture_output=True)
