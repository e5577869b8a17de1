"""A private PostgreSQL on loopback."""

import itertools
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil
import psycopg

from tests.support.lab import program
from tests.support.processes import free_port

PASSWORD = "s3cr3t"

_numbers = itertools.count()


class Postgresql:
    """`folder` must be open to other users, as the server refuses to run as root."""

    def __init__(self, folder):
        installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
        self._pg_ctl = program(str(installed[-1]) if installed else "pg_ctl")
        self._data, self.port = folder / "postgresql", free_port()
        self._user = "nobody" if os.geteuid() == 0 else None
        self._data.mkdir(0o700)
        (secret := folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._data, self._user)
        self._control("init", "-o", f"-U filterd -A scram-sha-256 --pwfile {secret} -N -E UTF8")

    def _control(self, *arguments):
        command = [self._pg_ctl, "-s", "-D", self._data, *arguments]
        subprocess.run(command, check=True, user=self._user, cwd=self._data.parent)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k ''"
        self._control("start", "-l", self._data / "log", "-o", options)
        return self

    def crash(self):
        self._control("stop", "-m", "immediate")

    __enter__ = start

    def __exit__(self, *_):
        if (self._data / "postmaster.pid").exists():
            self.crash()

    @contextmanager
    def down(self):
        self.crash()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """It takes connections, and never answers."""
        server = psutil.Process(int((self._data / "postmaster.pid").read_text().split()[0]))
        processes = [server, *server.children()]
        for process in processes:
            process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            for process in processes:
                process.send_signal(signal.SIGCONT)

    def url(self, name):
        return f"postgresql://filterd:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        """The URL of an empty one."""
        name = f"site{next(_numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)
