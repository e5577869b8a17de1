"""Putting things into the state, and looking at what is there."""

import json
from contextlib import closing

import pytest

from filterd.config import Config
from filterd.state.quarantine import Quarantine
from filterd.users import SITE
from tests.support.processes import filterd


def learn(classifier, label, *messages, user=SITE):
    """With no label, forget them."""
    lessons, learner = classifier.lessons(messages, label or "ham"), classifier.learned.learner
    counts = learner.learn(user, lessons) if label else learner.forget(user, lessons)
    classifier.learned.recall.expect_change()
    return counts


def points(classifier, message, user=None):
    return classifier.classify([message], user=user)[0].points


def status(*options):
    """By user, with None for the site."""
    lines = filterd("learn", "--status", "--format=jsonl", *options).stdout.splitlines()
    return {row["user"]: row for row in map(json.loads, lines)}


def quarantine_in(state, **settings):
    return closing(Quarantine(Config(state_dir=state, **settings)))


def quarantined(state, **settings):
    """Each quarantined message's entry."""
    with quarantine_in(state, **settings) as quarantine:
        return list(quarantine.entries(quarantine.names(), pytest.fail))


def held_bytes(state, **settings):
    with quarantine_in(state, **settings) as quarantine:
        raws = []
        for name in quarantine.names():
            with quarantine.open(name) as stored:
                raws.append(stored.raw)
        return raws
