import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.display import printable

ZWNJ, ZWJ = "\u200c", "\u200d"
MI, KHAHAM = "\u0645\u06cc", "\u062e\u0648\u0627\u0647\u0645"


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(MI + ZWNJ + KHAHAM, id="Persian"),
        pytest.param(f"क्{ZWJ}ष क्{ZWNJ}ष", id="Devanagari"),
        pytest.param(f"ශ්{ZWJ}රී", id="Sinhala"),
        pytest.param(f"അവന്{ZWJ} ", id="Malayalam"),
        pytest.param(f"👩🏽{ZWJ}💻 🏳\ufe0f{ZWJ}🌈 🏃{ZWJ}♀\ufe0f", id="emoji"),
    ],
)
def test_joiners_stay_where_they_are_needed(text):
    assert printable(text) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"pay{ZWNJ}p{ZWJ}al", "paypal"),
        (f"{ZWNJ}{MI}{ZWNJ} {ZWJ}{MI}{ZWJ}x", f"{MI} {MI}x"),
        (f"{MI}{ZWNJ * 50}\u200f{KHAHAM}", MI + ZWNJ + KHAHAM),
        (f"{MI}\u202e\u2067\u061c\u200b\u2060{KHAHAM}", MI + KHAHAM),
        (f"👩{ZWNJ}💻{ZWJ}", "👩💻"),
        ("a\x1b[2J\nb", "a\ufffd[2J b"),
    ],
)
def test_other_invisible_characters_go(text, shown):
    assert printable(text) == shown


@given(st.lists(st.sampled_from([ZWNJ, ZWJ, MI, "्", "👩", "\u202e"]) | st.text(max_size=2)))
def test_nothing_unprintable_but_single_joiners_is_ever_left(pieces):
    shown = printable("".join(pieces))
    assert shown.replace(ZWNJ, "").replace(ZWJ, "").isprintable()
    assert "CfCf" not in "".join(map(unicodedata.category, shown))
    assert printable(shown) == shown
