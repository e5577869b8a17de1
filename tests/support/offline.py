"""The tests run in a network namespace that has only loopback, and so does all that they start."""

import ctypes
import fcntl
import os
import socket
import struct
from pathlib import Path

_NEW_USER, _NEW_NETWORK = 0x10000000, 0x40000000  # from sched.h
_SET_INTERFACE_FLAGS, _UP = 0x8914, 0x1  # from sockios.h and if.h
_CAPABILITIES_VERSION_3 = 0x20080522


def is_offline():
    return [name for _, name in socket.if_nameindex()] in (["lo"], ["lo0"])


def go_offline():
    """Whether it worked. Call it before any thread starts."""
    libc, user, group = ctypes.CDLL(None), os.geteuid(), os.getegid()
    if is_offline() or not hasattr(libc, "unshare"):
        return is_offline()
    if libc.unshare(_NEW_NETWORK | (_NEW_USER if user else 0)):
        return False
    if user:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    if user:  # a user namespace gives every capability, and tests rely on being refused
        libc.capset(struct.pack("Ii", _CAPABILITIES_VERSION_3, 0), bytes(24))
    return True
