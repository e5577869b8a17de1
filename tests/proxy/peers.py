"""A next hop that can be told to misbehave, and a client that sends exactly what it is given."""

import re
import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple

from tests.support.processes import Daemon, free_port

OUR_HEADERS = re.compile(rb"\A(?:X-Spam-\w+:.*\n(?:\t.*\n)*)+")


class Received(NamedTuple):
    commands: list
    raw: bytes

    @property
    def original(self):
        return OUR_HEADERS.sub(b"", self.raw)


class Sink(socketserver.ThreadingTCPServer):
    """`fault(line)` may give a reply, "stall" or "hang up". The greeting is b"", the dot b"."."""

    daemon_threads, request_queue_size = True, 128

    def __init__(self, tls=None, is_lmtp=False):
        super().__init__(("127.0.0.1", 0), _SinkSession)
        self.port, self.tls, self.is_lmtp = self.server_address[1], tls, is_lmtp
        self.received, self.connections, self.quits = [], 0, 0
        self.fault = lambda line: None
        self.extensions = [b"XFORWARD NAME ADDR", b"DSN", b"SMTPUTF8", b"8BITMIME", b"SIZE"]
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _SinkSession(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.connections += 1
        with suppress(OSError, EOFError):
            self.converse(self.server, self.request.makefile("rb"))

    def converse(self, sink, lines):
        commands = []
        self.answer(b"", b"220 sink")
        while line := lines.readline().rstrip(b"\r\n"):
            if line[:4] in (b"EHLO", b"LHLO") and (line[:4] == b"LHLO") != sink.is_lmtp:
                self.answer(line, b"500 what")
            elif line[:4] in (b"EHLO", b"LHLO"):
                offers = [b"sink", *sink.extensions, *[b"STARTTLS"] * bool(sink.tls)]
                self.answer(line, b"".join(b"250-%b\r\n" % offer for offer in offers) + b"250 X")
            elif line == b"STARTTLS":
                self.answer(line, b"220 go")
                self.request = sink.tls.wrap_socket(self.request, server_side=True)
                lines = self.request.makefile("rb")
            elif line == b"QUIT":
                sink.quits += 1
            elif line == b"DATA":
                if self.answer(line, b"354 go"):
                    raw = b"".join(self.unstuffed(lines))
                    each = [[it] for it in commands if it.startswith(b"RCPT")]
                    for own in each if sink.is_lmtp else [commands]:
                        self.answer(b".", b"250 2.0.0 queued as 42", Received(own, raw))
                commands = []
            elif self.answer(line, b"250 fine"):
                commands = [] if line == b"RSET" else [*commands, line]

    def unstuffed(self, lines):
        while (line := lines.readline()) != b".\r\n":
            if not line:
                raise EOFError
            yield line.removeprefix(b".")

    def answer(self, line, usual, received=None):
        fault = self.server.fault(line)
        if fault == "stall":
            time.sleep(1.5)
        if isinstance(fault, str):
            raise EOFError
        if received and not fault:
            self.server.received.append(received)
        self.request.sendall((fault or usual) + b"\r\n")
        return not fault


class Client:
    def __init__(self, port, greet=b"EHLO"):
        self.socket = socket.create_connection(("127.0.0.1", port), 30)
        self.lines = self.socket.makefile("rb")
        self.banner = self.reply()
        self.offers = self.say(greet + b" client") if greet else None

    def reply(self):
        text = line = self.lines.readline()
        while line[3:4] == b"-":
            text += (line := self.lines.readline())
        return text.rstrip()

    def say(self, line):
        self.socket.sendall(line + b"\r\n")
        return self.reply()

    def begin(self, recipients=(b"bob@example.test",)):
        """The first refusal, or DATA's go-ahead."""
        for line in (b"MAIL FROM:<ann@example.org>", *(b"RCPT TO:<%b>" % to for to in recipients)):
            if not (reply := self.say(line)).startswith(b"2"):
                return reply
        return self.say(b"DATA")

    def send(self, raw, recipients=(b"bob@example.test",)):
        reply = self.begin(recipients)
        self.has_sent = reply[:3] == b"354"
        return self.say(raw.replace(b"\n.", b"\n..") + b".") if self.has_sent else reply

    def close(self):
        self.lines.close()
        self.socket.close()


@contextmanager
def running_proxy(folder, relay_port, command="proxy", **config):
    port = free_port()
    arguments = (command, "--listen", f"127.0.0.1:{port}", "--relay", f"127.0.0.1:{relay_port}")
    with Daemon(folder, *arguments, config=config) as daemon:
        daemon.port = port
        yield daemon
