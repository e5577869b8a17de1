from copy import copy

from filterd.mail.message import read_message
from tests.support.mail import ham


def test_wording_that_adds_points_is_not_said_to_read_like_good_mail(classifier):
    fusion, message = copy(classifier.fusion), read_message(ham())
    fusion.even_points = 4  # whatever the model's own threshold is
    reasons = [
        fusion.reasons(message, tenths / 10, [], [], [], None)[0] for tenths in range(-300, 0)
    ]
    assert {(it.points > 0, it.description) for it in reasons if it.name == "TEXT_HAM"} == {
        (False, "the wording reads like good mail"),
        (True, "the wording leans to good mail, but too little to take points off"),
    }
