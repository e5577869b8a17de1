"""A private Postfix and Dovecot on loopback. Neither looks up a name or sends mail elsewhere."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.processes import free_port, is_listening, wait_until

DOCS = Path(__file__).parent.parent.parent / "docs"
# Debian 13's packages, unpacked with their libraries by .ci/install-dovecot.
DOVECOT_2_4 = os.environ.get("FILTERD_TEST_DOVECOT_2_4", "/opt/dovecot-2.4")

_POSTFIX_SERVICES = """
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
flush unix n - n 1000? 0 flush
proxymap unix - - n - - proxymap
showq unix n - n - - showq
error unix - - n - - error
retry unix - - n - - error
discard unix - - n - - discard
lmtp unix - - n - - lmtp
anvil unix - - n - 1 anvil
scache unix - - n - 1 scache
postlog unix-dgram n - n - 1 postlogd
"""


def program(name, needs_root=False):
    """Its path. Without it the test is skipped, except in CI, which must run everything."""
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    if not path or (needs_root and os.geteuid()):
        excuse = pytest.fail if os.environ.get("FILTERD_TEST_EVERYTHING") else pytest.skip
        excuse(f"needs {name}" + " and root" * needs_root)
    return path


def snippet(page, marker):
    """The fenced block of a page under docs/ that holds `marker`."""
    blocks = re.findall(r"^```\w*\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)
    (block,) = (block for block in blocks if marker in block)
    return block


_DOVECOT_SETTINGS = {
    "2.3": """
mail_location = maildir:~/Maildir
passdb {{
  driver = static
  args = password=test
}}
userdb {{
  driver = static
  args = uid=nobody gid=nogroup home={homes}/%n allow_all_users=yes
}}
""",
    "2.4": """
dovecot_config_version = 2.4.0
dovecot_storage_version = 2.4.0
mail_driver = maildir
mail_path = ~/Maildir
passdb static {{
  password = test
}}
userdb static {{
  allow_all_users = yes
  fields {{
    uid = nobody
    gid = nogroup
    home = {homes}/%{{user | username}}
  }}
}}
""",
}


def _dovecot_command(version):
    if version == "2.3":
        return [program("dovecot", needs_root=True)]
    program(f"{DOVECOT_2_4}/usr/sbin/dovecot", needs_root=True)
    # It needs a newer C library, so it gets a /usr that no other process sees.
    script = 'mount --bind "$0/usr" /usr && exec /usr/sbin/dovecot "$@"'
    return [program("unshare"), "--mount", "sh", "-c", script, DOVECOT_2_4]


class Dovecot:
    """IMAP and LMTP for any user, with the password "test". Mail belongs to nobody:nogroup."""

    def __init__(self, folder, extra_config="", version="2.3"):
        self._command = _dovecot_command(version)
        self.imap_port, self.lmtp_port = free_port(), free_port()
        self.homes, self._config = folder / "homes", folder / "dovecot.conf"
        self.log_file = folder / "dovecot.log"
        self.homes.mkdir()
        shutil.chown(self.homes, "nobody", "nogroup")
        self._config.write_text(f"""
{_DOVECOT_SETTINGS[version].format(homes=self.homes)}
base_dir = {folder}/dovecot-run
state_dir = {folder}/dovecot-state
log_path = {self.log_file}
protocols = imap lmtp
listen = 127.0.0.1
ssl = no
hostname = mx.example.test
postmaster_address = postmaster@example.test
service imap-login {{
  inet_listener imap {{
    port = {self.imap_port}
  }}
}}
service lmtp {{
  inet_listener lmtp {{
    port = {self.lmtp_port}
  }}
}}
{extra_config}
""")

    def maildir(self, user):
        return self.homes / user / "Maildir"

    def doveadm(self, *arguments):
        subprocess.run([program("doveadm"), "-c", self._config, *map(str, arguments)], check=True)

    def delivered(self, user, folder=""):
        files = sorted((self.maildir(user) / folder).glob("[nc][eu][wr]/*"))
        return [path.read_bytes() for path in files]

    def received(self, user):
        """The user's one message once it has come, with the line ends that SMTP gave it."""
        (raw,) = wait_until(lambda: self.delivered(user))
        return raw.replace(b"\n", b"\r\n")

    def __enter__(self):
        self._process = subprocess.Popen([*self._command, "-F", "-c", self._config])
        wait_until(lambda: is_listening(self.lmtp_port) and is_listening(self.imap_port))
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()


class Postfix:
    """Delivers example.test to Dovecot. `master` must add the smtpd services, one on `port`."""

    def __init__(self, folder, dovecot, port, master, main=""):
        self._command = [program("postfix", needs_root=True), "-c", folder / "postfix"]
        self.port, self.log_file = port, folder / "postfix.log"
        for name in ("postfix", "queue", "data"):
            (folder / name).mkdir()
        shutil.chown(folder / "data", "postfix")
        (folder / "postfix/master.cf").write_text(master + _POSTFIX_SERVICES)
        (folder / "postfix/main.cf").write_text(f"""
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/data
maillog_file_prefixes = {folder}
maillog_file = {self.log_file}
myhostname = mx.example.test
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mynetworks = 127.0.0.0/8
mydestination =
alias_maps =
alias_database =
virtual_mailbox_domains = example.test
virtual_transport = lmtp:inet:[127.0.0.1]:{dovecot.lmtp_port}
default_transport = discard:nowhere
relay_transport = discard:nowhere
smtp_dns_support_level = disabled
smtpd_peername_lookup = no
in_flow_delay = 0
{main}
""")
        for file in (folder / "postfix").iterdir():  # Postfix waits for fresh files to settle
            os.utime(file, (time.time() - 60,) * 2)

    def sendmail(self, sender, recipient, raw):
        """As a program on the server sends. `master` must have the pickup service."""
        command = [program("sendmail"), "-C", self._command[-1], "-f", sender, recipient]
        subprocess.run(command, input=raw.replace(b"\r\n", b"\n"), check=True)

    def __enter__(self):
        started = subprocess.run([*self._command, "start"], capture_output=True)
        assert started.returncode == 0, self.log_file.read_text()
        wait_until(lambda: is_listening(self.port))
        return self

    def __exit__(self, *_):
        subprocess.run([*self._command, "abort"], capture_output=True)
