import textwrap

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from filterd.scoring.personal_names import SOMEONE, PersonalNames
from filterd.scoring.tokens import spell_out, tokenize
from tests.support.mail import HAM_TEXT, SPAM_TEXT, ham, message, spam

NAMES = ["Peter Wong", "John Smith", "Mary Price", "Chukwuemeka Nwachukwu", "José de la Cruz"]
TABLES = PersonalNames(*(tokenize([it]).words for it in ("ann lee", "dear bank ¶", "price")))


def masked(*texts):
    tokens, places = TABLES.masked(tokenize(texts))
    assert len(places) == len(tokens.words)
    return [row.tolist() for row in tokens.words_by_text()]


def words(text):
    return tokenize([text]).words.tolist()


@pytest.mark.parametrize(
    "disguise",
    ["VIAGRA", "vi\u200bag\u00adra", "vіаgrа", "𝐯𝐢𝐚𝐠𝐫𝐚", "ｖｉａｇｒａ", "víägra", "v1agra"],
)
def test_disguises_fold_to_the_same_token(disguise):
    assert words(disguise) == words("viagra")


def test_hashes_are_fixed_because_stored_state_holds_them():
    assert words("viagra x") == [1440520373, 3330764581]


@given(st.lists(st.text()))
def test_a_batch_is_tokenized_like_its_texts_alone(texts):
    assert [row.tolist() for row in tokenize(texts).words_by_text()] == list(map(words, texts))


@given(st.text())
def test_every_token_has_a_spelling(text):
    assert len(spell_out(text)) == len(words(text))


def test_a_score_does_not_depend_on_the_batch(classifier):
    raws = [message(" ".join((SPAM_TEXT.split() * 9)[:n])) for n in range(0, 400, 7)] * 2
    raws += [
        message(f"{HAM_TEXT * n} {SPAM_TEXT}", From=f"{name} <a@b.org>")
        for n, name in enumerate(NAMES)
    ]
    alone = [classifier.classify([raw])[0].score for raw in raws]
    assert [verdict.score for verdict in classifier.classify(raws)] == alone


def test_plain_cases(classifier):
    assert [verdict.label for verdict in classifier.classify([ham(), spam()])] == ["ham", "spam"]


@pytest.mark.parametrize(
    ("subject", "body"),
    [
        ("", ""),
        ("hi", "ok"),
        ("Re: tonight", "Yes, see you there.\n\n> Are you coming?"),
        ("明日の件", "お疲れさまです。明日の打ち合わせは十時からに変更になりました。"),
        ("周末", "妈,我周六下午到家,不用来车站接我。"),
        ("Ключи", "Привет! Ключи оставил у соседки, вернусь в воскресенье."),
        ("العشاء", "سأتأخر قليلا الليلة، ابدأوا من دوني."),
        ("Undelivered Mail Returned to Sender", "550 5.1.1 <x@example.org>: user unknown"),
    ],
)
def test_missing_evidence_is_not_guilt(classifier, subject, body):
    assert not classifier.classify([message(body, subject)])[0].is_spam


def test_hidden_padding_does_not_help_spam(classifier):
    plain, padded = classifier.classify(
        [message(html=f"<div hidden>{pad}</div><p>{SPAM_TEXT}</p>") for pad in ("", HAM_TEXT * 9)]
    )
    assert padded.text_score == plain.text_score
    assert padded.score >= plain.score


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ann Lee ¶ hi ¶ dear Ann", "_ ¶ hi ¶ dear _"),
        ("Zed Qix ¶ hi ¶ from Zed", "_ ¶ hi ¶ from _"),
        ("Zed Price ¶ a price ¶ from Zed Price", "_ ¶ a price ¶ from _"),
        ("Price Bank ¶ hi ¶ Price Bank", "price bank ¶ hi ¶ price bank"),
        ("Zed has no heading", "zed has no heading"),
    ],
)
def test_names_are_masked(text, expected):
    wanted = [SOMEONE if it == "_" else words(it)[0] for it in expected.split()]
    assert masked(text) == [wanted]


@given(st.lists(st.lists(st.sampled_from("ann zed price bank ¶".split())).map(" ".join)))
@example(["zed price ¶ bank ¶ price"] * 2)
def test_a_batch_is_masked_like_its_texts_alone(texts):
    assert masked(*texts) == [masked(text)[0] for text in texts]


@pytest.mark.parametrize(
    "body", [HAM_TEXT, SPAM_TEXT, "Please send your best price for 200 units."]
)
def test_a_person_s_name_does_not_count(classifier, body):
    raws = [message(f"{body}\n\n{name}", From=f"{name} <pw@norden.org>") for name in NAMES]
    assert np.ptp([verdict.points for verdict in classifier.classify(raws)]) <= 0.5


@pytest.mark.parametrize("copies", [3, 10, 50])
def test_a_visible_preamble_does_not_hide_spam(classifier, copies):
    preamble, hidden = f"{HAM_TEXT}\n" * copies, {"To": "undisclosed-recipients:;"}
    raws = [message(preamble + end) for end in (SPAM_TEXT, SPAM_TEXT + preamble, "")]
    raws.append(message(f"{preamble}Ann\n{SPAM_TEXT}", **hidden))  # signed, it takes a fact too
    raws.append(message(preamble + SPAM_TEXT, From="The Desk <desk@example.org>"))
    assert [it.label for it in classifier.classify(raws)] == ["spam", "spam", "ham", "spam", "spam"]
    weights = classifier.word_points(classifier.examine(raws[:1])[0][1])
    assert max(weights, key=weights.get) in SPAM_TEXT


def test_quoted_spam_does_not_convict_a_letter(classifier):
    quoted = textwrap.indent(textwrap.fill(SPAM_TEXT), "> ")
    assert not classifier.classify([message(f"{HAM_TEXT * 9}\nIs it real?\n{quoted}")])[0].is_spam


def test_a_disclaimer_is_not_taken_for_hidden_spam(classifier):
    disclaimer = (
        "CONFIDENTIAL: This message is for the named recipient only and may be legally privileged. "
        "If you received it in error, notify us immediately and delete it. We accept no liability "
        "for viruses. Beware of fraud: we will never change our bank details by email, so please "
        "telephone to verify them before you transfer any funds."
    )
    assert not classifier.classify([message(f"{HAM_TEXT * 4}\nAnn\n{disclaimer}")])[0].is_spam
