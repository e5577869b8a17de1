"""What a picture counts for. Its `margin` is its log-odds less the picture network's threshold."""

from filterd.mail.message import Message

_MOST_TIPPING_POINTS = 1.5
_WORDS_OF_A_NOTE, _WORDS_OF_A_LETTER = 6, 50
_WORDS_FOR_A_POINT = 25
# People do send each other flyers, so beside a note a picture must be surer. And more so by its
# looks alone than if its words have been read.
_BESIDE_A_NOTE, _BESIDE_A_NOTE_UNREAD = 1.7, 2.5
_SCALE_OF_WORDS, _MOST_FOR_INNOCENT_WORDS = 0.6, 1.5
_FOR_HAVING_WORDS = 0.5  # which nearly all spam has, and a photograph has not


def tipping_points(margin: float) -> float:
    """Beside any text."""
    return min((margin + 1) / 2, _MOST_TIPPING_POINTS)


def lead_as_message(margin: float, log_odds_of_words: float | None, message: Message) -> float:
    """How far past the threshold it is, if the picture is the message and the text its cover."""
    beside_note = _BESIDE_A_NOTE_UNREAD
    if log_odds_of_words is not None:
        margin += max(
            _FOR_HAVING_WORDS + _SCALE_OF_WORDS * log_odds_of_words, -_MOST_FOR_INNOCENT_WORDS
        )
        beside_note = _BESIDE_A_NOTE
    words = _words_in(message)
    for_length = max(words - _WORDS_OF_A_LETTER, 0) / _WORDS_FOR_A_POINT
    return margin - beside_note * min(words / _WORDS_OF_A_NOTE, 1) - for_length


def is_all_but_empty(message: Message) -> bool:
    return _words_in(message) < _WORDS_OF_A_NOTE


def _words_in(message: Message) -> int:
    opening = message.body[:4000]
    return max(len(opening.split()), len(opening.encode(errors="replace")) // 12)
