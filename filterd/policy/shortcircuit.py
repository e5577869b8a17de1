"""When a message is so surely spam that its pictures and attachments need not be read.

They can only add to its points. So they are left out only where nothing can take points off again
afterwards, and nothing else asks about them: the action is then the same as if they had been read.
"""

import math

from filterd.config import Config
from filterd.verdict import Reason

SHORTCIRCUIT = Reason("SHORTCIRCUIT", 0.0, "its pictures and attachments did not need to be read")

_MARGIN = 3.0  # so that nothing which a person may look into as a near miss is half read
_LEAST_POINTS = 10.0  # where Sieve scripts often draw a second line


def enough_points(config: Config) -> float:
    """From which more would change nothing, at a site that has learned nothing."""
    has_allow_list = any(points < 0 for it in config.dns_lists for points in it.codes.values())
    if not config.shortcircuit or config.rules or config.test_points or has_allow_list:
        return math.inf
    actions = config.actions
    highest = max(
        config.required_points, actions.quarantine_points or 0, actions.reject_points or 0
    )
    return max(highest + _MARGIN, _LEAST_POINTS)
