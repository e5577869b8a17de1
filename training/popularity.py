"""The hashed tables of established domains and of brand names."""

import lzma
import re
from collections import Counter, defaultdict
from pathlib import Path

from filterd.checks.domains import Popularity, domain_of, hashed_table
from filterd.mail.folding import skeleton
from filterd.training.corpus import Example

_BRAND_RANK = 10_000
_ORDINARY_USES = 2
# Much imitated, and missed by the rule: honest mail talks of them a lot, or they are short, or
# people use their apps and not their sites.
_ALSO_BRANDS = (
    "aarp adobe amazon amex americanexpress apple binance cvs dhl docusign dpd dropbox ebay "
    "facebook fedex gls google hmrc icloud irs linkedin mastercard mcafee metamask microsoft "
    "netflix norton office365 onedrive paypal sharepoint spotify ups usps wetransfer whatsapp"
).split()


def fit_popularity(ranks_file: Path, examples: list[Example]) -> Popularity:
    """A brand is the name of a much visited site, unless ham has it as a word or a name."""
    with lzma.open(ranks_file, "rt", encoding="utf-8") as file:
        ranks = [line.split() for line in file][1:]
    popular = (domain_of(name) for name, rank in ranks if int(rank) <= _BRAND_RANK)
    labels = {d.label for d in popular if d and not d.is_free_mail and not d.is_rented}
    ordinary = _ordinary_words(examples)
    brands = {skeleton(label) for label in labels if len(label) >= 5} - ordinary
    brands |= set(map(skeleton, _ALSO_BRANDS))
    return Popularity(hashed_table(name for name, _ in ranks), hashed_table(brands))


def _ordinary_words(examples: list[Example]) -> set[str]:
    words_of_group: defaultdict[str, set[str]] = defaultdict(set)
    for example in examples:
        if not example.is_spam:
            words = words_of_group[example.group]
            words.update(re.findall(r"(?<= )[^\W\dA-Z_]{5,}(?=[ ,])", example.message.body[:5000]))
            if example.source != "written" and example.suite != "today":
                words.update(re.findall(r"\w{5,}", example.message.sender_name.lower()))
    uses = Counter(word for words in words_of_group.values() for word in words)
    return {skeleton(word) for word, count in uses.items() if count >= _ORDINARY_USES}
