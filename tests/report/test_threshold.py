"""Trying another threshold in Chromium."""

import json

from tests.report.verdicts import entry, page_of
from tests.support.processes import wait_until

MAIL = [entry(points) for points in (-3, 4, 5, 5.9, 6, 7.5, 100)]


def trial(page):
    return page.texts("#effect, #setting")


def point_at(page, selector, *events):
    found = f"document.querySelector({json.dumps(selector)})"
    box = page.run(f"{found}.getBoundingClientRect().toJSON()")
    place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
    page.call("Input.dispatchMouseEvent", type="mouseMoved", **place)
    for event in events:
        page.call("Input.dispatchMouseEvent", type=event, button="left", clickCount=1, **place)


def test_the_keyboard_chooses_a_threshold_in_points(show):
    page = show(page_of(MAIL))
    assert trial(page) == ["5 messages would be flagged, as in this scan.", "required_points: 5"]
    page.focus("#threshold")
    page.press("ArrowDown")
    assert trial(page) == [
        "3 messages would be flagged, 2 fewer than in this scan.",
        "required_points: 6",
    ]
    page.focus("#scores .plot")
    for _ in range(-3, 5):
        page.press("ArrowRight")
    page.press("Enter")
    assert trial(page) == [
        "6 messages would be flagged, 1 more than in this scan.",
        "required_points: 4",
    ]


def test_a_clicked_bar_outlasts_the_pointer_and_can_be_copied(show):
    page = show(page_of(MAIL))
    page.call(
        "Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"]
    )
    page.call("Emulation.setFocusEmulationEnabled", enabled=True)
    point_at(page, ".column:has(.marker) + .column", "mousePressed", "mouseReleased")
    point_at(page, "#scores .readout", "mousePressed", "mouseReleased")
    assert page.texts("#scores .readout")[0].startswith("6 to 7 points")
    page.focus("#copy")
    point_at(page, "#copy", "mousePressed", "mouseReleased")
    wait_until(lambda: page.texts("#copied") == ["Copied."])
    assert page.run("navigator.clipboard.readText()") == "required_points: 6"


def test_without_a_clipboard_the_line_is_selected(show):
    page = show(page_of(MAIL))
    page.run("delete Navigator.prototype.clipboard")
    page.click("#copy")
    assert page.run("String(getSelection())") == "required_points: 5"
    assert page.texts("#copied") == ["Selected: copy it with your browser."]
