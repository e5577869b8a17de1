"""An account on a real Dovecot, and a tap on the way to it that can misbehave."""

import itertools
import re
import select
import socket
import socketserver
import threading
from contextlib import suppress

from imapclient import IMAPClient

from tests.support.processes import Daemon, filterd

SPECIAL_USE = """
namespace inbox {
  inbox = yes
  separator = /
  mailbox Unwanted {
    special_use = \\Junk
    auto = create
  }
  mailbox Everything {
    special_use = \\All
  }
}
"""
JUNK = "Unwanted"
RECEIVED = b"Received: from a.example ([192.0.2.1]) by mx.example.test id %d\r\n"

_numbers = itertools.count()


def delivered(raw):
    return RECEIVED % next(_numbers) + raw


class Mailbox:
    """A new user's, as their mail program sees it. filterd reaches it through `port`."""

    def __init__(self, dovecot, folder, port=None, **account):
        self.user, self.folder = f"user{next(_numbers)}@example.test", folder
        self._port, self.settings = dovecot.imap_port, {"workers": 1}
        self.log_in()
        (secret := folder / "password").write_text("test\r\n")
        secret.chmod(0o600)
        self.account = {
            "host": "127.0.0.1",
            "port": port or dovecot.imap_port,
            "user": self.user,
            "password_file": str(secret),
            "tls": "never",
        } | account
        self.url = f"imap://{self.user}@127.0.0.1:{self.account['port']}"

    def log_in(self):
        self.client = IMAPClient("127.0.0.1", self._port, ssl=False)
        self.client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.client.login(self.user, "test")

    def daemon(self, *arguments, poll_seconds=0.1, **settings):
        imap = {"accounts": [self.account], "poll_seconds": poll_seconds}
        return Daemon(
            self.folder, "imap", *arguments, config=self.settings | {"imap": imap} | settings
        )

    @property
    def options(self):
        return self.daemon().options

    def once(self, *arguments, status=0):
        """What happened, from the log."""
        self.log = filterd(
            "imap", "--once", *arguments, *self.options, status=status
        ).stderr.decode()
        return sorted(re.findall(r"(?:outcome|learned)=(\S+)", self.log))

    def add(self, folder, *raws, flags=()):
        if folder != "INBOX" and not self.client.folder_exists(folder):
            self.client.create_folder(folder)
        for raw in raws:
            self.client.append(folder, raw, flags)

    def contents(self, folder):
        """The UID, bytes and flags of each."""
        self.client.select_folder(folder, readonly=True)
        found = self.client.fetch(self.client.search(), ["BODY.PEEK[]", "FLAGS"])
        return [(uid, it[b"BODY[]"], {*it[b"FLAGS"]} - {b"\\Recent"}) for uid, it in found.items()]

    def shown(self, folder):
        found = self.contents(folder)  # one that is moved away meanwhile has None for its bytes
        return sorted(raw for _, raw, flags in found if raw and b"\\Deleted" not in flags)

    def file(self, raw, source, target, how="move"):
        self.add(target)
        (uid,) = (
            it
            for it, own, flags in self.contents(source)
            if own == raw and not flags & {b"\\Deleted"}
        )
        self.client.select_folder(source)
        if how == "upload":
            self.client.append(target, b"X-TUID: abcdefghijkl\r\n" + raw)
        else:
            self.client.copy([uid], target)
        if how != "copy":
            self.client.delete_messages([uid])
        if how in ("move", "upload"):
            self.client._command_and_check("EXPUNGE", str(uid), uid=True)


class Tap(socketserver.ThreadingTCPServer):
    """`fault(command)` may give "cut", "cut after" its answer is made, or a line to answer with."""

    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.port, self.target_port = self.server_address[1], target_port
        self.commands, self.bytes_down = b"", 0
        self.fault, self.rewrite = lambda command: None, lambda answer: answer
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        tap, client = self.server, self.request
        with suppress(OSError), socket.create_connection(("127.0.0.1", tap.target_port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (ready := select.select([client, server], [], [])[0][0]).recv(1 << 20):
                if ready is server:
                    tap.bytes_down += len(data)
                    client.sendall(tap.rewrite(data))
                    continue
                tap.commands += data
                fault = tap.fault(data)
                if isinstance(fault, bytes):
                    client.sendall(data.split()[0] + b" " + fault + b"\r\n")
                    continue
                if fault != "cut":
                    server.sendall(data)
                if fault == "cut after":
                    select.select([server], [], [], 0.5)
                if fault:
                    return
