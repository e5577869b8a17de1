"""The words that filterd reads in HTML, beside those that Chromium shows."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from benchmarks.accuracy.html_tricks import PAGES, filled
from benchmarks.accuracy.trial import Trial
from benchmarks.tables import Target, at_least, print_heading, print_table
from filterd.mail import html, limits, mime
from filterd.mail.folding import fold
from tests.support.browser import Browser

_PAGES_SAMPLED = 300
_AGREEING = 0.98  # of a page's words
_SPAM = "Your password expires today, so confirm your account now"
_INNOCENT = "Minutes from Thursday's meeting about the garden fence"
_WORD = re.compile(r"\w{2,}")
# Tags that reach out even when requests are blocked, or that leave the page.
_OUTWARD = re.compile(r"<(?:link|meta)(?=[\s/])", re.I)
_FRAME = re.compile(r"<(i?frame\b[^>]*?)\bsrc", re.I)
# Text is shown if it is laid out legibly, lies within whatever clips it, and stands out.
_SHOWN_TEXT = """(() => {
  const channels = (colour) => [...colour.match(/[\\d.]+/g).map(Number), 1].slice(0, 4);
  const isShown = (node) => {
    const range = new Range(), parent = node.parentElement, own = getComputedStyle(parent);
    range.selectNodeContents(node);
    let {left, top, right, bottom} = range.getBoundingClientRect();
    if (own.visibility != "visible" || parseFloat(own.fontSize) < 3) return false;
    if (own.display != "contents" && !parent.checkVisibility()) return false;
    if (parent.matches("details:not([open])")) return false;
    let opacity = 1, background = null;
    for (let element = parent; element; element = element.parentElement) {
      const style = getComputedStyle(element), colour = channels(style.backgroundColor);
      opacity *= style.opacity;
      if (style.backgroundImage.includes("gradient")) background ??= [-99, -99, -99];
      if (colour[3] > 0.5) background ??= colour;
      if (style.clip == "rect(0px, 0px, 0px, 0px)" || style.clipPath == "inset(50%)") return false;
      const clips = style.overflow == "hidden" && style.display != "inline";
      if (clips && !element.matches("html,body")) {
        const box = element.getBoundingClientRect();
        [left, top] = [Math.max(left, box.left), Math.max(top, box.top)];
        [right, bottom] = [Math.min(right, box.right), Math.min(bottom, box.bottom)];
      }
    }
    const ink = channels(own.color), paper = background ?? [255, 255, 255];
    const contrast = [0, 1, 2].reduce((sum, n) => sum + Math.abs(ink[n] - paper[n]), 0) * ink[3];
    const hasRoom = right - Math.max(left, 0) > 1 && bottom - Math.max(top, 0) > 1;
    return hasRoom && opacity > 0.05 && contrast >= 24;
  };
  const blockOf = (element) =>
    getComputedStyle(element).display == "inline" ? blockOf(element.parentElement) : element;
  const wanted = NodeFilter.SHOW_TEXT | NodeFilter.SHOW_ELEMENT;
  const walker = document.createTreeWalker(document, wanted);
  let text = "", block = null;
  for (let node; (node = walker.nextNode()); ) {
    if (node.nodeType == Node.ELEMENT_NODE) {
      if (!["inline", "none"].includes(getComputedStyle(node).display)) text += " ";
      if (node.localName == "br") text += " ";
    } else if (!node.data.trim()) text += " ";
    else if (isShown(node)) {
      const last = block;
      block = blockOf(node.parentElement);
      text += (block == last ? "" : " ") + node.data;
    }
  }
  return text;
})()"""


class _Comparison(NamedTuple):
    shown: int  # words that Chromium shows
    read: int  # of those, the ones that filterd reads
    sure: int  # words that filterd is sure of
    confirmed: int  # of those, the ones that Chromium shows

    @property
    def agrees(self) -> bool:
        return self.read >= _AGREEING * self.shown and self.confirmed >= _AGREEING * self.sure


def beside_chromium(trial: Trial) -> list[Target]:
    with trial.scratch() as folder, closing(Browser(folder / "profile")) as browser:
        browser.call("Emulation.setScriptExecutionDisabled", value=True)
        browser.call("Network.setBlockedURLs", urls=["http:*", "https:*", "ftp:*", "ws:*"])
        file = folder / "page.html"
        tricks = {
            name: _compare(browser, file, filled(page, _SPAM, _INNOCENT))
            for name, page in PAGES.items()
        }
        mail = [_compare(browser, file, page) for page in islice(_pages(trial), _PAGES_SAMPLED)]
    print_heading(
        "HTML beside Chromium",
        "Words that Chromium shows should be read, and words that filterd is sure of should be "
        f"shown. A page agrees if {_AGREEING:.0%} of each are. No scripts or remote pictures.",
    )
    results = {"tricks": _shares(list(tricks.values())), "mail": _shares(mail)}
    counts = {"tricks": len(tricks), "mail": len(mail)}
    print_table(
        ("HTML", "Pages", "Shown words read", "Sure words shown", "Pages that agree"),
        ([name, counts[name], *(f"{s:.1%}" for s in shares)] for name, shares in results.items()),
    )
    if differing := [name for name, comparison in tricks.items() if not comparison.agrees]:
        print(f"\nTricks that differ: {'; '.join(differing)}.")
    return [
        at_least("HTML tricks read as Chromium shows them", results["tricks"][2], 1, "{:.0%}"),
        at_least("HTML mail: shown words that are read", results["mail"][0], 0.99, "{:.1%}"),
        at_least("HTML mail: sure words that are shown", results["mail"][1], 0.99, "{:.1%}"),
    ]


def _pages(trial: Trial) -> Iterator[str]:
    items = trial.items()
    for item in random.Random(0).sample(items, len(items)):
        for part in mime.Walk(mime.parse(item.path.read_bytes())):
            if part.media_type == "text/html":
                yield mime.decode_text(part.content(limits.MESSAGE_BYTES), part.charset)
                break


def _compare(browser: Browser, file: Path, source: str) -> _Comparison:
    source = _FRAME.sub(r"<\1title", _OUTWARD.sub("<param", source))
    file.write_text(source, "utf-8-sig", errors="replace")
    browser.open(file)
    shown = _words(browser.run(_SHOWN_TEXT))
    page = html.render(source.encode(errors="replace"), b"utf-8")
    read, sure = _words(page.text), _words(page.text if page.sure_text is None else page.sure_text)
    return _Comparison(
        shown.total(), (shown & (read | sure)).total(), sure.total(), (shown & sure).total()
    )


def _words(text: str) -> Counter[str]:
    return Counter(_WORD.findall(fold(text)))


def _shares(comparisons: list[_Comparison]) -> tuple[float, float, float]:
    shown, read, sure, confirmed = map(sum, zip(*comparisons, strict=True))
    return read / shown, confirmed / sure, sum(c.agrees for c in comparisons) / len(comparisons)
