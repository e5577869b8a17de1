"""rspamd with Bayes in Redis, one worker for each core. Spam is "add header" or worse."""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import psutil

from benchmarks.peers.base import UNSCORED, Peer, Result
from benchmarks.processes import CORES, Command, daemon, is_listening, run

Changes = Mapping[str, str]  # files of local.d, in place of the usual ones

MILTER_PORT, SCAN_PORT, _CONTROLLER_PORT, _REDIS_PORT = 11332, 11333, 11334, 16379
_SPAM_ACTIONS = ("add header", "rewrite subject", "reject")
_FILES_PER_CLIENT = 500  # rspamc opens every file that it is given at once
_HYPERSCAN_LOADED = re.compile(r"#(\d+)\((main|normal|rspamd_proxy)\).*full hyperscan database of")
_NETWORK_MODULES = """
    antivirus arc asn aws_s3 bimi clickhouse dcc dkim dkim_signing dmarc elastic emails
    external_services fuzzy_check hfilter metadata_exporter metric_exporter multimap mx_check p0f
    rbl rspamd_update spf surbl url_redirector whitelist once_received""".split()
_STATEFUL_MODULES = (
    "greylist history_redis neural ratelimit replies reputation bayes_expiry".split()
)
_REDIS = f'servers = "127.0.0.1:{_REDIS_PORT}"; timeout = 30s;'
_SETTINGS = {
    f"{name}.conf": "enabled = false;" for name in _NETWORK_MODULES + _STATEFUL_MODULES
} | {
    "options.inc": 'filters = "chartable,regexp"; task_timeout = 60s; dns_max_requests = 0;\n'
    'dns { nameserver = ["127.0.0.1:53"]; timeout = 0.01s; retransmits = 1; }',
    "logging.inc": 'type = "console";',
    "phishing.conf": "openphish_enabled = false; phishtank_enabled = false;",
    "redis.conf": _REDIS,
    "classifier-bayes.conf": f"{_REDIS} autolearn = false;",
    "groups.conf": 'symbols { "DATE_IN_PAST" { weight = 0.0; } }',  # true of all archived mail
    "worker-normal.inc": f"count = {CORES};",
    "worker-proxy.inc": "enabled = false;",
}
AS_MILTER: Changes = {
    "worker-normal.inc": "enabled = false;",
    "worker-proxy.inc": f'count = {CORES}; upstream "local" {{ self_scan = yes; }}',
}


def verifying(resolver: str) -> Changes:
    return dict.fromkeys(("spf.conf", "dkim.conf", "dmarc.conf"), "enabled = true;") | {
        "options.inc": 'filters = "chartable,dkim,regexp"; task_timeout = 60s;\n'
        f'dns {{ nameserver = ["{resolver}"]; }}'
    }


def request(raw: bytes, client: str, helo: str, sender: str) -> bytes:
    """For SCAN_PORT."""
    head = (
        f"POST /checkv2 HTTP/1.0\r\nContent-Length: {len(raw)}\r\nIP: {client}\r\n"
        f"Helo: {helo}\r\nFrom: {sender}\r\nRcpt: sam@example.org\r\n\r\n"
    )
    return head.encode() + raw


class Rspamd(Peer):
    name = "rspamd"
    version_command = ("rspamd", "--version")

    def train(self, ham: Sequence[Path], spam: Sequence[Path]) -> None:
        with self.serving():
            self.tell(ham, spam)
            if run(["redis-cli", "-p", str(_REDIS_PORT), "save"]).strip() != "OK":
                sys.exit("Redis could not save what rspamd learned")

    def tell(self, ham: Sequence[Path], spam: Sequence[Path]) -> None:
        """Train the servers that `serving` has started."""
        _rspamc(_CONTROLLER_PORT, "learn_ham", ham)
        _rspamc(_CONTROLLER_PORT, "learn_spam", spam)

    def score(self, files: Sequence[Path]) -> list[Result]:
        with self.serving():
            return self.ask(files)

    def ask(self, files: Sequence[Path]) -> list[Result]:
        """Score with the servers that `serving` has started."""
        results = {
            reply["filename"]: Result(round(reply["score"], 6), reply["action"] in _SPAM_ACTIONS)
            for reply in _rspamc(SCAN_PORT, "symbols", files)
            if "score" in reply
        }
        return [results.get(str(file), UNSCORED) for file in files]

    @contextmanager
    def serving(self) -> Iterator[None]:
        with self.redis(), self.scanner({}):
            yield

    def redis(self) -> AbstractContextManager[psutil.Process]:
        command: Command = [
            *("redis-server", "--bind", "127.0.0.1", "--port", str(_REDIS_PORT)),
            *("--dir", self.folder, "--save", ""),
        ]
        return daemon(command, self.folder / "redis.log", _redis_has_loaded)

    def scanner(self, changes: Changes) -> AbstractContextManager[psutil.Process]:
        """rspamd itself, which needs its `redis`."""
        return daemon(self._configure(changes), self.folder / "rspamd.log", self._is_warm)

    def _is_warm(self) -> bool:
        """Until Hyperscan is compiled and loaded, the workers fall back on slow PCRE."""
        log = (self.folder / "rspamd.log").read_text(errors="replace")
        loaded = set(_HYPERSCAN_LOADED.findall(log))
        is_inherited = any(kind == "main" for _, kind in loaded)  # from an earlier run's cache
        is_loaded = is_inherited or len(loaded) >= CORES
        is_open = is_listening(SCAN_PORT) or is_listening(MILTER_PORT)
        return "rspamd_rs_compile_cb" in log and is_loaded and is_open

    def _configure(self, changes: Changes) -> Command:
        """Write Debian's settings, less what needs a network, and return the command for them."""
        conf, database = self.folder / "conf", self.folder / "db"
        shutil.rmtree(conf, ignore_errors=True)
        shutil.copytree("/etc/rspamd", conf, ignore=shutil.ignore_patterns("local.d", "override.d"))
        for path in (conf / "modules.d").glob("*.conf"):  # remote maps have packaged fallbacks
            path.write_text(re.sub(r'(?m)^\s*"[a-z+;]*https?://.*\n', "", path.read_text()))
        main = conf / "rspamd.conf"
        main.write_text(main.read_text().replace('"localhost:', '"127.0.0.1:'))
        (conf / "local.d").mkdir()
        for name, text in {**_SETTINGS, **changes}.items():
            (conf / "local.d" / name).write_text(text + "\n")
        database.mkdir(exist_ok=True)
        places = {"CONFDIR": conf, "LOCAL_CONFDIR": conf, "DBDIR": database}
        places |= {"RUNDIR": self.folder, "LOGDIR": self.folder}
        return ["rspamd", "-f", "-c", main, *(f"--var={k}={v}" for k, v in places.items())]


def _redis_has_loaded() -> bool:
    ping = subprocess.run(["redis-cli", "-p", str(_REDIS_PORT), "ping"], capture_output=True)
    return ping.stdout.strip() == b"PONG"


def _rspamc(port: int, request: str, files: Sequence[Path]) -> list[dict[str, Any]]:
    client = ["rspamc", "-h", f"127.0.0.1:{port}", "-n", str(4 * CORES), "-t", "120", "--compact"]

    def ask_from(first: int) -> bytes:
        share = files[first : first + _FILES_PER_CLIENT]
        return subprocess.run([*client, request, *share], capture_output=True).stdout

    with ThreadPoolExecutor(2) as pool:  # so that rspamd is not idle while a client starts
        output = b"\n".join(pool.map(ask_from, range(0, len(files), _FILES_PER_CLIENT)))
    lines = output.decode(errors="replace").split("\n")
    return [json.loads(line) for line in lines if line.startswith("{")]
