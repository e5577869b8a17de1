"""Regular expressions, run by RE2, which takes linear time whatever the pattern and the text."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

_IN_SLASHES = re.compile(r"/.+/[imsx]+|/\W.*/|/.*[|\\].*/")
_LINE_END = re.compile(r"(?<!\\)(?:\\\\)*\\[nrt]")
_LITERAL = re.compile(r"\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]")
# Each is looked for outside classes and escapes.
_MISTAKES = {
    r"\$[\w ](?![*?{])|[\w ]\^": r"has text beyond its ^ or $: for the sign, write \^ or \$",
    r"\A\||\|\||\|\Z": "has an empty alternative, which matches everything",
    r"  (?![*?{])": "can never match, as spaces in a row are read as one",
    r"[\x00-\x1f]": "holds a control character: in YAML, put it in single quotes",
}
_FOREIGN_EDGE = re.compile(r"(?:\\b|[(|:])[^\W\x00-\x7f]|[^\W\x00-\x7f](?:\\b|[)|])")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_BYTES_FOR_ONE, _BYTES_FOR_ALL = 1 << 20, 64 << 20


@dataclass(frozen=True)
class Pattern:
    text: str

    @classmethod
    def parse(cls, text: str) -> Self:
        import re2

        if _IN_SLASHES.fullmatch(text):
            raise ValueError(f"write {text!r} without its slashes and flags")
        if "[" not in text and (_LINE_END.search(text) or "\n" in text):
            raise ValueError(f"{text!r} can never match, as line ends and tabs are read as a space")
        if r"\b" in text and _FOREIGN_EDGE.search(text):
            raise ValueError(rf"in {text!r}, \b knows only A to Z: write (^|\PL) and (\PL|$)")
        text = _NOT_ASCII.sub(_normalized, text)
        try:
            compiled = re2.compile(text.encode(errors="replace"), _options(_BYTES_FOR_ONE))
        except re2.error as error:
            cause = error.args[0]
            cause = cause.decode(errors="replace") if isinstance(cause, bytes) else cause
            raise ValueError(f"{text!r} is not a pattern that RE2 can run: {cause}") from None
        for mistake, cause in _MISTAKES.items():
            if re.search(mistake, _LITERAL.sub(".", text)):
                raise ValueError(f"{text!r} {cause}")
        if _matches_nothing(compiled):
            raise ValueError(f"{text!r} can never match")
        return cls(text)


class PatternSet:
    """Any number of patterns, found in one pass over a text."""

    def __init__(self, patterns: Iterable[str]) -> None:
        import re2

        self._patterns = list(dict.fromkeys(patterns))
        self._set = re2.Set.SearchSet(_options(_BYTES_FOR_ALL))
        try:
            for pattern in self._patterns:
                self._set.Add(pattern.encode(errors="replace"))
            self._set.Compile()
        except re2.error:
            raise ValueError("the patterns are too large to run together") from None

    def found_in(self, text: str) -> list[str]:
        return [self._patterns[it] for it in self._set.Match(text.encode(errors="replace")) or ()]


def _normalized(run: re.Match[str]) -> str:
    """As the text will be, in which … is three dots."""
    normal = unicodedata.normalize("NFKC", run[0])
    return "".join(re.escape(it) if it.isascii() else it for it in normal)


def _options(most_bytes: int) -> Any:
    import re2

    options = re2.Options()
    options.case_sensitive, options.log_errors, options.never_capture = False, False, True
    options.max_mem = most_bytes
    return options


def _matches_nothing(compiled: Any) -> bool:
    """As far as RE2 can tell, which is where an empty class rules all out."""
    import re2

    if compiled.search(b""):
        return False
    try:
        return bool(compiled.possiblematchrange(1) == (b"", b""))
    except re2.error:  # it may begin with anything
        return False
