"""What is parsed: file names, keyword files, folder names, and messages' identities."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.errors import FilterdError
from filterd.mailboxes import imap_utf7
from filterd.mailboxes.dovecot import parse_keywords
from filterd.mailboxes.maildir_layout import check_folder_name, junk_among
from filterd.mailboxes.maildir_names import FileName
from filterd.state.fingerprints import content_hash, name_hash
from tests.support.mail import ham
from tests.watch.support import relayed

names = st.lists(st.sampled_from([*"aS1.,:;=é", ":2,", ";2,", ",U=7", ",S=9", "\udcff"])).map(
    "".join
)


@given(names)
def test_any_name_is_written_back_as_it_was_read(name):
    assert str(FileName.parse(name)) == name


@given(names)
def test_dropping_the_uid_keeps_identity_and_flags(name):
    before = FileName.parse(name)
    after = before.without_uid()
    assert not after.is_synced
    assert (name_hash(after), after.flags) == (name_hash(before), before.flags)


@pytest.mark.parametrize(
    ("name", "moved"),
    [
        ("1.R2.host,U=14:2,S", "1.R2.host:2,S"),
        ("1.R2.host,U=14;2,", "1.R2.host;2,"),
        ("1_0.5.host,U=3,FMD5=7e33429f:2,FS", "1_0.5.host:2,FS"),
        ("1.M2.host,S=10,W=12:2,Sab", "1.M2.host,S=10,W=12:2,Sab"),
    ],
)
def test_only_the_sync_fields_are_dropped(name, moved):
    assert str(FileName.parse(name).without_uid()) == moved


@given(st.lists(st.sampled_from([b"0", b"25", b"99", b" ", b"\n", b"$Junk", b"\xff", b"-"])))
def test_any_keyword_file_gives_letters(pieces):
    assert all("a" <= letter <= "z" for letter in parse_keywords(b"".join(pieces)))


@given(
    st.lists(st.sampled_from([b"To: a", b"X: b", b"text", b" folded", b"", b"\xff"]), min_size=1)
)
def test_identity_ignores_line_ends_and_what_clients_add(lines):
    raw = b"Subject: s\n" + b"\n".join(lines) + b"\n"
    copied = b"X-TUID: abc\r\nStatus: RO\r\n" + raw.replace(b"\n", b"\r\n")
    assert content_hash(copied) == content_hash(raw)


def test_identity_tells_messages_and_deliveries_apart():
    raws = [ham(1), ham(2), relayed(ham(1), "a"), relayed(ham(1), "b"), b""]
    assert len(set(map(content_hash, raws))) == len(raws)


@given(st.text())
def test_any_folder_name_survives_imaps_encoding(name):
    assert imap_utf7.decode(imap_utf7.encode(name)) == name


@pytest.mark.parametrize(
    ("name", "stored"), [("Müll", "M&APw-ll"), ("R&D", "R&-D"), ("台北", "&U,BTFw-")]
)
def test_folder_names_are_spelled_as_servers_spell_them(name, stored):
    assert (imap_utf7.encode(name), imap_utf7.decode(stored)) == (stored, name)


@pytest.mark.parametrize("name", ["R&D-2020", "Q&As-old", "Müll"])
def test_a_name_that_was_never_encoded_is_kept(name):
    assert imap_utf7.decode(name) == name


@pytest.mark.parametrize(
    ("folders", "wanted", "chosen"),
    [
        ([".Spam", ".Junk", ".Junk.Old"], None, ".Junk"),
        ([".Junk.Old", ".INBOX.Spam"], None, ".INBOX.Spam"),
        (["INBOX", "[Gmail]/Spam"], None, "[Gmail]/Spam"),
        ([".Trash.Junk", ".Sent"], None, None),
        ([".Orders.Bulk", ".Bulk", ".Clients.Spam", "Filtered/Junk"], None, None),
        ([".Spam.Ham", ".Junk.False positives", ".Junk.2023", ".Old spam"], None, None),
        ([".Clients.Junk", ".INBOX.Spam"], None, ".INBOX.Spam"),
        ([".Junk", ".Bulk"], "Bulk", ".Bulk"),
        ([".Junk", ".Filtered.Bad"], "Filtered/Bad", ".Filtered.Bad"),
        ([".M&APw-ll"], "Müll", ".M&APw-ll"),
    ],
)
def test_choice_of_junk_folder(folders, wanted, chosen):
    assert junk_among(folders, wanted) == chosen


@pytest.mark.parametrize("name", ["", "..", "../x", "/etc", "a//b", "INBOX", "cur", "a\nb"])
def test_a_junk_folder_must_be_a_folder_inside(name):
    with pytest.raises(FilterdError, match="junk_folder"):
        check_folder_name(name)
