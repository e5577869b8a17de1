import os
import subprocess
import sys

import pytest


@pytest.mark.skipif("FILTERD_TEST_ONLINE" in os.environ, reason="the network was allowed")
def test_what_a_test_starts_has_only_loopback():
    script = "import socket; print(*(name for _, name in socket.if_nameindex()))"
    assert subprocess.check_output([sys.executable, "-c", script]).split() in ([b"lo"], [b"lo0"])
