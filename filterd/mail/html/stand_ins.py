"""Words that a page shows without having them as text.

Honest pages are full of such labels, so they count only where there is little else to go by.
"""

from selectolax.lexbor import LexborHTMLParser

from filterd.mail.html.addresses import content_of
from filterd.mail.html.stripping import stripped_text

_FEWEST_CHARACTERS = 150  # more than the labels of a few pictures
_MOST_DRAWINGS, _LONGEST_DRAWING = 20, 200_000


def stand_ins(tree: LexborHTMLParser, quoted: set[str], data_uris: list[str]) -> list[str]:
    """`quoted` names the attributes that the page's CSS shows."""
    texts = [node.attrs.get("alt") or "" for node in tree.tags("img")]
    for node in tree.tags("input"):
        if (node.attrs.get("type") or "").lower() not in ("hidden", "checkbox", "radio"):
            texts.append(node.attrs.get("value") or node.attrs.get("placeholder") or "")
    for node in tree.css("*") if quoted else ():
        texts += (value or "" for name, value in node.attributes.items() if name in quoted)
    drawings = [uri for uri in data_uris if "image/svg" in uri[:30].lower()][:_MOST_DRAWINGS]
    texts += (stripped_text(content_of(uri[:_LONGEST_DRAWING])) for uri in drawings)
    texts = list(dict.fromkeys(texts))
    return texts if sum(map(len, texts)) >= _FEWEST_CHARACTERS else []
