"""The operator's and the users' word on a message: GTUBE, allow and block lists, and rules.

A worker finds what does not depend on the recipient: the `senders`, and the `traits` that rules ask
about. `verdicts` then gives each recipient their own verdict and actions.
"""

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
