"""Running filterd as its users do."""

import json
import random
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

import yaml

FILTERD = str(Path(sys.executable).with_name("filterd"))
# Each is given once, and is below those that the kernel may give to another socket meanwhile.
_PORTS = iter(range(random.SystemRandom().randrange(12_000, 22_000), 32_768))


def filterd(*arguments, stdin=None, status=0):
    """The finished process, with its output as bytes."""
    done = subprocess.run([FILTERD, *map(str, arguments)], input=stdin or b"", capture_output=True)
    assert done.returncode == status, done.stderr.decode()
    return done


def scan_rows(*arguments, stdin=None):
    output = filterd("scan", "--format", "jsonl", *arguments, stdin=stdin).stdout
    return [json.loads(line) for line in output.splitlines()]


def free_port():
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no port is left")


def wait_until(condition, seconds=20):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Daemon:
    """`with Daemon(folder, "proxy", config={...}) as daemon` waits until it is ready.

    Its config file, state directory and log are in `folder`.
    """

    def __init__(self, folder, *arguments, config=None, command=(FILTERD,)):
        self.config_file, self.state = folder / "filterd.yaml", folder / "state"
        self._log_file = folder / "filterd.log"
        self.options = ["--config", str(self.config_file), "--state-dir", str(self.state)]
        self._command = [*command, *map(str, arguments), *self.options]
        self.configure(config or {})

    def configure(self, config):
        self.config_file.write_text(yaml.safe_dump({"dns": {"enabled": False}} | config))

    @property
    def log(self):
        return self._log_file.read_text() if self._log_file.exists() else ""

    def start(self):
        starts = self.log.count("filterd: ready")
        with self._log_file.open("ab") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log)
        wait_until(lambda: self.log.count("filterd: ready") > starts or self.process.poll(), 60)
        assert self.process.poll() is None, self.log
        return self

    def reload(self):
        reloads = self.log.count("reloaded")
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.log.count("reloaded") > reloads)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(90)

    __enter__ = start

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)
        assert "Traceback" not in self.log, self.log


def page(port, path):
    """The status and text of one of the metrics listener's pages."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
