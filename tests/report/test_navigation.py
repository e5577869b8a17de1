"""The keyboard's focus and the browser's history, in Chromium."""

import json

import pytest

from tests.report.verdicts import entry, page_of

PAGE = page_of(
    [entry(5 + number / 10, f"no. {number}", theirs=9) for number in range(60)]
    + [entry(20, "disputed", "eve@example.net", theirs=0)]
)


def activate(page, selector):
    page.focus(selector)
    page.press("Enter")


def is_focused_in_sight(page, selector):
    return page.run(f"""{{
      const {{ top, bottom }} = document.activeElement.getBoundingClientRect();
      document.activeElement === document.querySelector({json.dumps(selector)})
        && top >= 0 && bottom <= innerHeight + 1;
    }}""")


def travel(page, steps):
    page.run(f"""new Promise((arrived) => {{
      onpopstate = () => requestAnimationFrame(() => requestAnimationFrame(arrived));
      history.go({steps});
    }})""")


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("origin", ["#matrix button", "#senders li:nth-child(2) button"])
def test_focus_follows_a_jump_and_back_returns_from_it(show, origin, width):
    page = show(PAGE, width)
    activate(page, origin)
    assert page.texts("td.subject") == ["disputed"]
    assert is_focused_in_sight(page, "#list-heading")
    page.press("Tab")
    assert is_focused_in_sight(page, "#views button")
    travel(page, -1)
    assert page.texts("#range") == ["1 to 25 of 61"]
    assert is_focused_in_sight(page, origin)
    travel(page, 1)
    assert page.texts("td.subject") == ["disputed"]
    assert is_focused_in_sight(page, "#list-heading")


@pytest.mark.parametrize("width", [390, 1280])
def test_turning_a_page_leads_to_its_first_row(show, width):
    page = show(PAGE, width)
    for pager, first in [("#next", 25), ("#next", 50), ("#previous", 25), ("#previous", 0)]:
        activate(page, pager)
        assert page.texts("td.subject")[0] == f"no. {first}"
        assert is_focused_in_sight(page, ".message")


def test_back_restores_the_view_search_order_and_page(show):
    page = show(PAGE)
    page.search("no.")
    page.click("th.points button")
    activate(page, "#next")
    before = page.texts("td.subject, #range")
    activate(page, "#views [value=doubtful]")
    activate(page, "#views [value=doubtful]")  # which is no further step
    activate(page, "#matrix button")
    travel(page, -2)
    assert page.texts("td.subject, #range") == before
    assert page.run("document.getElementById('search').value") == "no."
    assert page.run("location.hash + location.search") == ""


def test_enter_and_space_open_and_close_a_row(show):
    page = show(PAGE)
    activate(page, ".message")
    assert len(page.texts("[aria-expanded=true] + .detail")) == 1
    page.press(" ")
    assert page.texts(".detail, [aria-expanded=true]") == []
