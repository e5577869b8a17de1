import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import psutil
import pytest

from tests.proxy.peers import Client, running_proxy
from tests.support.lab import program
from tests.support.mail import ham, spam
from tests.support.processes import FILTERD, free_port, is_listening, page, wait_until

UNIT = Path(__file__).parent.parent.parent / "systemd" / "filterd.service"


def workers(proxy):
    return psutil.Process(proxy.process.pid).children()


def test_sigterm_finishes_what_is_in_flight(tmp_path, sink):
    with running_proxy(tmp_path, sink.port) as proxy:
        busy, idle = Client(proxy.port), Client(proxy.port)
        busy.begin()
        proxy.process.terminate()
        assert idle.reply().startswith(b"421")
        assert not is_listening(proxy.port)
        assert busy.say(spam() + b".").startswith(b"250")
        assert proxy.process.wait(10) == 0
        assert sink.received[0].raw.startswith(b"X-Spam-Flag: YES")


def test_sighup_keeps_connections_and_survives_a_bad_config(tmp_path, sink):
    with running_proxy(tmp_path, sink.port) as proxy:
        client = Client(proxy.port)
        client.begin()
        proxy.configure({"actions": {"subject_prefix": "[SPAM]"}})
        proxy.reload()
        assert client.say(spam() + b".").startswith(b"250")
        for bad in ({"no_such_key": 1}, {"model": str(tmp_path)}):
            proxy.configure(bad)
            proxy.reload()
            assert client.send(spam()).startswith(b"250")
        assert proxy.log.count("not reloaded") == 2
        assert [b"Subject: [SPAM] URGENT" in r.raw for r in sink.received] == [True] * 3


def test_late_scoring_passes_or_defers_and_is_counted(tmp_path, sink):
    port, actions = free_port(), {"deadline_seconds": 2}
    config = {"workers": 1, "metrics": {"listen": f"127.0.0.1:{port}"}}
    with running_proxy(tmp_path, sink.port, actions=actions, **config) as proxy:
        workers(proxy)[0].suspend()
        assert Client(proxy.port).send(spam()).startswith(b"250")
        assert sink.received[0].raw.startswith(b"X-Spam-Flag: YES"), "by the worker's replacement"
        late = {"deadline_seconds": 0.001}
        slow = b"Content-Type: text/html\r\n\r\n" + b"<p>a b" * 20_000 + b"\r\n"
        proxy.configure(config | {"actions": late})
        proxy.reload()
        assert Client(proxy.port).send(slow).startswith(b"250")
        assert b"tests=UNSCANNED" in sink.received[1].raw
        assert 'verdict="unscanned"} 1.0' in page(port, "/metrics")[1]
        assert page(port, "/health") == (200, "ok\n")
        proxy.configure(config | {"actions": late | {"on_failure": "defer"}})
        proxy.reload()
        assert Client(proxy.port).send(slow).startswith(b"451")


def test_a_killed_worker_costs_no_verdict_and_none_outlives_the_daemon(tmp_path, sink):
    with running_proxy(tmp_path, sink.port, workers=3) as proxy:
        for worker in workers(proxy):
            worker.kill()
        Client(proxy.port).send(spam())
        assert sink.received[0].raw.startswith(b"X-Spam-Flag: YES")
        left = workers(proxy)
        proxy.stop(signal.SIGKILL)
        wait_until(lambda: all(not w.is_running() or w.status() == "zombie" for w in left))


def test_connection_idle_and_memory_limits(tmp_path, sink):
    limits = {"connections": 2, "idle_seconds": 1, "message_bytes": 9000, "buffered_bytes": 9000}
    with running_proxy(tmp_path, sink.port, limits=limits) as proxy:
        slow, other = Client(proxy.port), Client(proxy.port)
        assert Client(proxy.port, greet=False).banner.startswith(b"421")
        slow.begin()
        slow.socket.sendall(b"x" * 8000)
        assert other.send(b"y" * 5000 + b"\r\n").startswith(b"452")
        for _ in range(5):  # longer than the idle time, but never idle
            slow.socket.sendall(b"x")
            time.sleep(0.3)
        assert slow.say(b"\r\n.").startswith(b"250")
        assert other.reply().startswith(b"421")


def test_idle_crowds_and_a_huge_message_neither_stall_mail_nor_fill_memory(tmp_path, sink):
    huge = ham() + (b"0123456789" * 100 + b"\r\n") * 50_000
    limits = {"message_bytes": 64 << 20, "buffered_bytes": 128 << 20}
    with running_proxy(tmp_path, sink.port, limits=limits) as proxy:
        crowd = [Client(proxy.port) for _ in range(500)]
        for trickler in crowd[:100]:
            trickler.begin()
        front = psutil.Process(proxy.process.pid)
        baseline = front.memory_info().rss
        sender = threading.Thread(target=Client(proxy.port).send, args=(huge,))
        sender.start()
        client, served = Client(proxy.port), 0
        while sender.is_alive():
            for trickler in crowd[:100]:
                trickler.socket.sendall(b"x")
            assert client.send(ham()).startswith(b"250")
            served += 1
        status = Path(f"/proc/{front.pid}/status").read_text()
        peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024
        assert served > 3
        assert peak - baseline < limits["buffered_bytes"]
        assert sum(received.original == huge for received in sink.received) == 1
        assert "unscanned" not in proxy.log


def test_systemd_is_told_when_it_is_ready(tmp_path, sink, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0filterd-test-{sink.port}")
        monkeypatch.setenv("NOTIFY_SOCKET", f"@filterd-test-{sink.port}")
        with running_proxy(tmp_path, sink.port):
            assert systemd.recv(99, socket.MSG_DONTWAIT) == b"READY=1"


@pytest.mark.parametrize("check", [["verify"], ["security", "--offline=true", "--threshold=20"]])
def test_the_unit_is_valid_and_hardened(tmp_path, check):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/filterd/bin/filterd", FILTERD))
    done = subprocess.run([program("systemd-analyze"), *check, unit], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_slow_sender_does_not_tie_up_the_next_hop(tmp_path, sink):
    with running_proxy(tmp_path, sink.port) as proxy:
        patient, unlucky = Client(proxy.port), Client(proxy.port)
        patient.begin([b"bob@example.test", b"cat@example.test"])
        unlucky.begin([b"bob@example.test", b"gone@example.test"])
        wait_until(lambda: sink.quits == 2)
        sink.fault = lambda line: b"550 no longer" if b"gone@" in line else None
        assert patient.say(ham() + b".").startswith(b"250")
        assert unlucky.say(ham() + b".").startswith(b"451")
        assert [len(received.commands) for received in sink.received] == [3]


def test_the_reply_to_the_final_dot_may_take_longer_than_any_other(tmp_path, sink):
    def late(step):
        return lambda line: time.sleep(1) if line.startswith(step) else None

    with running_proxy(tmp_path, sink.port, proxy={"relay_timeout_seconds": 0.3}) as proxy:
        sink.fault = late(b".")
        assert Client(proxy.port).send(ham()).startswith(b"250")
        sink.fault = late(b"DATA")
        assert Client(proxy.port).send(ham()).startswith(b"451")


def test_recipients_count_against_the_memory_limit(tmp_path, sink):
    long = [b"%d%b@example.test" % (number, b"x" * 3000) for number in range(40)]
    limits = {"message_bytes": 50_000, "buffered_bytes": 100_000}
    with running_proxy(tmp_path, sink.port, limits=limits) as proxy:
        hog = Client(proxy.port)
        assert hog.begin(long).startswith(b"452 4.3.1")
        assert Client(proxy.port).send(ham()).startswith(b"250")
        hog.say(b"RSET")
        assert Client(proxy.port).send(ham(), long[:20]).startswith(b"250")
