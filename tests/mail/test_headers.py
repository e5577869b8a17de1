from hypothesis import given
from hypothesis import strategies as st

from filterd.mail import limits
from filterd.mail.headers import FieldParser
from filterd.mail.message import read_message
from tests.support.mail import ham

PARSER = FieldParser("to", "x-a")
FIELDS = st.lists(
    st.tuples(
        st.sampled_from([b"To", b"tO ", b"X-A", b"X-Ab", b"Total", b"Subject"]),
        st.sampled_from([b"", b" one", b"\ttwo \xff", b" a\n To: b", b" To: c\n\td"]),
    )
)


@given(FIELDS, st.sampled_from([b"\n", b"\r\n"]))
def test_the_named_fields_are_found_or_removed_and_no_others(fields, newline):
    lines = [(b"%b:%b\n" % field).replace(b"\n", newline) for field in fields]
    names = [name.strip().lower().decode() for name, _ in fields]
    values = [value.replace(b"\n", b"").strip() for _, value in fields]
    is_named, head = [name in ("to", "x-a") for name in names], b"".join(lines)
    rows = list(zip(is_named, names, values, lines, strict=True))
    assert list(PARSER.in_order(head)) == [(n, v) for named, n, v, _ in rows if named]
    assert PARSER.as_written(head) == [line[:-1] for named, *_, line in rows if named]
    assert PARSER.removed_from(head) == b"".join(line for named, *_, line in rows if not named)


def test_a_flood_of_one_field_hides_no_other():
    read = read_message(b"Cc:\r\n" * 5000 + ham())
    assert (read.sender_address, len(read.fields["cc"])) == ("ann@example.org", limits.FIELDS)
