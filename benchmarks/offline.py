"""Running with no network but loopback. The peers call DNS lists and update servers if they can."""

import os
import socket
import sys

_INSIDE = "FILTERD_BENCHMARK_OFFLINE"
# The inner namespace sheds root, as which the peers refuse to run or switch to another user.
_ENTER = 'ip link set lo up && exec unshare --map-user=65534 --map-group=65534 "$@"'
_ENTER_AS_ROOT = 'ip link set lo up && exec "$@"'


def go_offline(keeps_root: bool = False) -> None:
    """Start this program afresh in a network namespace of its own, unless it is in one."""
    if _INSIDE not in os.environ:
        os.environ[_INSIDE] = "1"
        os.environ["PATH"] += ":/usr/sbin:/sbin"
        command = [sys.executable, *sys.orig_argv[1:]]
        flags, script = ("-n", _ENTER_AS_ROOT) if keeps_root else ("-rn", _ENTER)
        os.execvp("unshare", ["unshare", flags, "sh", "-c", script, "sh", *command])
    require_offline()


def require_offline() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("refusing to run: the network namespace has more than loopback")
