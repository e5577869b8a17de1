import asyncio
import subprocess
import sys

import pytest

from filterd.classifier import Classifier
from filterd.config import Actions, Config
from filterd.pipeline import Pipeline
from filterd.submission import Envelope, Submission
from tests.frontends.clients import Server, exchange, spamd_request
from tests.support.mail import gtube, ham, spam
from tests.support.processes import filterd, scan_rows


def decided(pipeline, submission, *abilities):
    try:
        return asyncio.run(pipeline.decide(submission, *abilities))
    finally:
        pipeline.close()


@pytest.mark.parametrize(
    ("raw", "abilities", "action"),
    [
        (gtube(), (Envelope(), True), "reject"),
        (gtube(), (Envelope(), False), "quarantine"),
        (gtube(), (), "deliver"),
        (spam(), (Envelope(), True), "quarantine"),
        (ham(), (Envelope(), True), "deliver"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_action_is_one_that_the_front_end_can_take(raw, abilities, action):
    pipeline = Pipeline(Classifier(Config(actions=Actions(None, 5, 500))))
    decision = decided(pipeline, Submission(raw), *abilities)
    assert decision.action == action
    assert pipeline.holding.quarantine.names() == [decision.quarantine_id] * (
        action == "quarantine"
    )


def test_required_points_move_the_line_and_not_the_points(tmp_path):
    (usual,) = scan_rows("-", stdin=spam())
    with Server(tmp_path, "spamd", required_points=40.5) as server:
        reply = exchange(server, spamd_request("REPORT", spam()))
    (lenient,) = scan_rows("-", *server.options, stdin=spam())
    assert lenient == usual | {"verdict": "ham"} != usual
    assert b"Spam: False" in reply and b" / 40.5\r\n" in reply and b", 40.5 required)" in reply
    piped = filterd("pipe", *server.options, stdin=spam()).stdout
    assert b"required=40.5" in piped and b"X-Spam-Flag" not in piped


def test_loading_the_config_loads_no_numpy():
    script = "import sys, filterd; filterd.load_config('config.yaml'); print(*sys.modules)"
    assert "numpy" not in subprocess.check_output([sys.executable, "-c", script], text=True).split()
