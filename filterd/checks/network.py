"""Checks that wait on the network. The pipeline runs each in `CHECKS` while a worker scores.

A check runs on the daemon's event loop, so it may wait but must not compute for long. What it
returns is added to the verdict. If it raises or is late, it counts for nothing.
"""

from collections.abc import Awaitable, Callable, Sequence

from filterd.config import Config
from filterd.submission import Submission
from filterd.verdict import Reason

Check = Callable[[Submission, Config], Awaitable[Sequence[Reason]]]

CHECKS: tuple[Check, ...] = ()
