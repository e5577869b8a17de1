"""The same inputs every time, held to bounds in CPU time that leave room for a slow machine."""

import os

import pytest

from tests.fuzz.campaign import TARGETS, Campaign
from tests.fuzz.cost import cost_of

RUNS, MOST_SECONDS, MOST_MEGABYTES = 50, 4, 300


@pytest.mark.parametrize("name", TARGETS)
def test_no_input_raises_or_costs_too_much(name, classifier):
    campaign = Campaign(name, classifier, seed=0)
    for _ in range(RUNS):
        campaign.step(may_be_large=False, climbs=False)
    costs = [found.cost for found in campaign.worst.values()]
    assert [found.cost.error for found in campaign.failures.values()] == []
    assert max(cost.seconds for cost in costs) < MOST_SECONDS
    assert max(cost.megabytes for cost in costs) < MOST_MEGABYTES


def test_exceptions_crashes_and_memory_are_noticed():
    assert "ZeroDivisionError" in cost_of(lambda: 1 / 0).error
    assert "status -9" in cost_of(lambda: os.kill(os.getpid(), 9)).error
    assert 90 < cost_of(lambda: b"x" * 100_000_000).megabytes < 130
