import time
from itertools import zip_longest

import numpy as np
import pytest
import zxingcpp

from filterd.mail import drawn_codes, limits
from filterd.mail.html import Budget, render, without_tags

URL = "https://login.example/qr"


def page(source):
    return render(source.encode(), b"utf-8")


def reading(source):
    read = page(f"<p>shown</p>{source}")
    assert not read.anomalies
    return read.text, read.sure_text, read.hidden_text


def styled(css):
    return f'<div style="{css}">word</div>'


def ruled(css):
    return f'<style>{css}</style><div id="a"><i class="b">word</i><u></u></div>'


@pytest.mark.parametrize(
    "source",
    [
        "<dialog>word</dialog>",
        "<datalist>word</datalist>",
        "<div popover>word</div>",
        '<table bgcolor="chucknorris"><td><font color="#c00000">word</font></table>',
        styled("display:none;display:shown"),
        styled("DISPLAY:/**/none"),
        styled(r"d\69splay:n\6f ne"),
        styled("font-family:'a;b';display:none"),
        styled("font:bold 1px/20px serif"),
        styled("color:hsl(0 0% 100%)"),
        styled("color:rgba(0,0,0,0.01)"),
        styled("transform:scale(0)"),
        styled("all:initial;display:none"),
        styled("display:none;animation:k 1s"),
        styled("opacity:0;animation:none"),
        styled("color:#fff;box-shadow:0 0 2px #000;background-clip:padding-box"),
        '<div style="padding:120px"><p style="position:absolute;left:-9999px">word</div>',
        styled("--a:none;display:var(--a)"),
        styled("display:var(--missing, none)"),
        '<div style="opacity:.2"><div style="opacity:20%">word</div></div>',
        ruled("i:first-child{display:none}"),
        ruled("#a>:nth-last-child(2){display:none}"),
        ruled("html body p ~ div i{display:none}"),
        ruled("style + div > i:not(.c){display:none}"),
        ruled("@media all{i{display:none}}"),
        ruled("@media only screen and (min-width:1px){i{display:none}}"),
        ruled("@import 'a;b';<!-- i{display:none} -->"),
        ruled(r".\62 {display:none}"),
        ruled("#a i{display:none} .b{display:inline}"),
        ruled("p{font-family:'}'} i{display:none"),
    ],
)
def test_hidden(source):
    assert reading(source) == ("shown", None, "word")


@pytest.mark.parametrize(
    "source",
    [
        "<dialog open>word</dialog>",
        "<details open>word</details>",
        '<div color="white">word</div>',
        '<div hidden style="display:block">word</div>',
        '<div style="font-size:0"><p style="font-size:14px">word</p></div>',
        "<style>body table td{background:#036}</style><table><td style='color:#fff'>word</table>",
        styled("font-family:';display:none;'"),
        styled("a:(;display:none;)"),
        styled("dis/**/play:none"),
        styled("display:none !nonsense"),
        styled("font:0"),
        styled("padding:0cm 5.4pt;box-shadow:inset 0 0 1px #000"),
        "<table><tbody></tbody><tfoot><tr><td>word</tfoot> </table>",
        '<div style="display:inline">wo</div><div style="display:inline">rd</div>',
        styled(r"a:\d800(b)"),
        ruled("i{display:none}@media all{i{display:inline}}"),
        ruled("i{color:#fff}@media screen{div{background:#036}}"),
        ruled("@media print{i{display:none}}"),
        ruled("@media (max-width:1px){i{display:none}}"),
        ruled("i:last-child, p > i, u + i, i:hover{display:none}"),
        ruled("p{};i{display:none}"),
    ],
)
def test_shown(source):
    assert reading(source) == ("shown\nword", None, "")


@pytest.mark.parametrize(
    "source",
    [
        "<noembed>word</noembed>",
        "<noframes>word</noframes>",
        "<noscript>word</noscript>",
        "<details>word</details>",
        "<title style='display:block'>word</title>",
        '<span style="height:0;overflow:hidden">word</span>',
        '<div style="font-size:0"><table><td>word</table></div>',
        '<div style="position:relative;left:-999px"><p style="margin-left:999px">word</div>',
        styled("font-size:calc(1px - 1px)"),
        styled("position:absolute;clip:rect(0,0,0,0)"),
        styled("transform:translateX(-200vw)"),
        styled("margin:0 0 0 -9999px"),
        styled("background:#000"),
        styled("font-size:2px;zoom:8"),
        styled("display:none;all:initial"),
        ruled("i{display:none;opacity:0} div i{all:revert}"),
        ruled("div{font-size:0;visibility:hidden} i{all:initial}"),
        *(
            styled(f"{hiding};animation:k 1ms forwards")
            for hiding in ("opacity:0", "visibility:hidden", "font-size:0", "transform:scale(0)")
        ),
        styled("max-height:0;overflow:hidden;-webkit-animation-name:k"),
        styled("background:#000;color:transparent;background-clip:text"),
        styled("color:#fff;box-shadow:inset 0 0 0 999px #036"),
        "<style>div::first-line{font-size:16px}</style>" + styled("font-size:0"),
        '<div style="padding-left:800px"><p style="position:relative;left:-900px">word</div>',
        styled("display:table-column"),
        styled("padding:0 0 0 5000px"),
        ruled('@import url("data:text/css,.b%7Bdisplay:none%7D");'),
        "<table><tfoot><tr><td>word</tfoot> <tbody></table>",
        '<iframe srcdoc="<b>word</b>"></iframe>',
        "<div><template shadowrootmode=open><b>word</b></template></div>",
        styled("color:hwb(0 1e999% 1e999%)"),
        styled("color:#fff;background:url(a.png)"),
        ruled("@media (max-width:600px){i{display:none}}"),
        ruled("i{display:none}@media (max-width:600px){i{display:inline}}"),
        ruled("@supports (a:b){i{display:none}}@supports not (a:b){i{display:inline}}"),
        '<link rel=stylesheet href=" DATA:text/css;base64,aXtkaXNwbGF5Om5vbmV9">' + ruled(""),
        ruled("div:has(> i){display:none}"),
        ruled("#a{i{display:none}}"),
        "<style>p::after{content:'word'}</style>",
    ],
)
def test_doubtful(source):
    assert reading(source) == ("shown\nword", "shown", "")


@pytest.mark.parametrize(
    ("label", "data", "text"), [(b"Shift_JIS", b"\x87\x40", "①"), (b"ISO-8859-1", b"\x80", "€")]
)
@pytest.mark.parametrize("read", [render, without_tags])
def test_a_page_may_name_its_own_charset(read, label, data, text):
    source = b'<!-- <meta charset="koi8-r"> --><meta charset="%b">%b' % (label, data)
    assert read(source, b"").text == read(data, label).text == text


SENTENCE = " ".join(["These words are on the screen although no text node holds them."] * 3)


@pytest.mark.parametrize(
    "source",
    [
        f'<img alt="{SENTENCE}">',
        f'<input type=button value="{SENTENCE}"><input type=hidden value=secret>',
        f'<style>i::before{{content:attr(a)}}</style><i a="{SENTENCE}"></i>',
        f'<img src="data:image/svg+xml,<svg><text>{SENTENCE}</text></svg>">',
    ],
)
def test_labels_count_only_where_there_is_little_text(source):
    assert reading(source) == (f"shown\n{SENTENCE}", "shown", "")
    assert SENTENCE not in page("word " * 100 + source).text


@pytest.mark.parametrize(
    "source",
    [
        "<bdo dir=rtl>sd<b>row</b> <i>owt</i></bdo>",
        '<p style="direction:rtl;unicode-bidi:bidi-override">sdrow owt',
    ],
)
def test_text_that_may_be_drawn_backwards_is_read_both_ways(source):
    read = page(f"<p>shown</p>{source}")
    assert (read.text, read.other_texts) == ("shown\nsdrow owt", ["shown\ntwo words"])


def test_an_override_turns_letters_round_but_not_those_that_are_read_that_way():
    assert page("one &#x202e;owt&#x202c; th&#x202e;eer<p>four").text == "one two three\nfour"
    assert page("\u202eשלום").text == "\u202eשלום"


@pytest.mark.parametrize(
    ("box", "sure_text"),
    [
        ('<div style="position:absolute;height:400px;background:#fff"></div>', ""),
        ('<div style="position:absolute;inset:0;background:#fff"></div>', ""),
        ('<div style="position:fixed;height:48px;background:#fff"><img src=a height=30>', None),
        ('<div style="position:fixed"><img src=a></div>', ""),
        ("<style>img{position:absolute}</style><img src=a>", ""),
        ('<div style="margin-top:-500px;background:#fff"></div>', ""),
        ('<div style="position:absolute"></div>', None),
        ('<div style="position:relative;background:#fff"></div>', None),
        ('<div style="position:absolute;left:-9999px;background:#fff"></div>', None),
    ],
)
def test_any_text_may_be_under_an_opaque_box_that_is_moved(box, sure_text):
    assert page(f"<p>word</p>{box}").sure_text == sure_text


CROWDED = "<p " + " ".join(f"a{n}" for n in range(30_000)) + ">"


@pytest.mark.parametrize(
    "filler",
    [f"<!--{'<' * 50_000}-->", f"<!--{CROWDED}-->", "<!---->" * 50_000, "<b></b>" * 5000],
    ids=["brackets", "crowded tag", "comments", "empty elements"],
)
def test_filler_uses_up_no_room(filler):
    assert reading(f"{filler}<i hidden>secret</i>word") == ("shown\nword", None, "secret")


COSTLY = {
    "long attribute": '<p><b title="' + "x" * 100_000 + '">' + "<p> " * 19_000,
    "reopened": "<p>" + "".join(f"<b id={n}>" for n in range(700)) + "<p> " * 700,
    "reopened in svg": "<svg><style><p>"
    + "".join(f"<b id={n}>" for n in range(999))
    + "<p> " * 999,
    "deep": "<style>" + "q div{color:red}" * 30 + "</style>" + "<div>" * 19_990,
    "crowded": CROWDED,
    "empty elements": "<i></i>" * 40_000,
    "sheet": "<style>" + "\\a{color:red}" * 70_000 + "</style>",
    "selectors": "<style>" + "*{color:red}" * 5000 + "</style>" + "<p> " * 300,
}


@pytest.mark.parametrize("name", COSTLY)
def test_past_a_limit_the_rest_is_still_read(name):
    start = time.process_time()
    read = page(f'before {COSTLY[name]} <a href="{URL}">after</a>')
    assert time.process_time() - start < 2
    assert read.text.split() == ["before", "after"]
    assert [link.url for link in read.links] == [URL]
    assert {anomaly.test for anomaly in read.anomalies} == {"OVER_LIMIT"}


def test_a_long_chain_of_selectors_in_deep_markup():
    source = f"<style>q{' div' * 30}{{display:none}}</style>{'<div>' * 200}word"
    assert reading(source) == ("shown\nword", None, "")


def test_what_is_past_a_limit_is_doubtful():
    read = page("before" + "<div>" * 20_000 + "after")
    assert (read.text, read.sure_text) == ("before\nafter", "before")


TABLE = "<table>" + "<tr><td>server</td><td></td><td></td><td>done</td></tr>" * 6000 + "</table>"


@pytest.mark.parametrize("steps", [450_000, 90_000], ids=["tags", "steps"])
def test_a_page_that_is_merely_long(steps):
    budget, picture = Budget(0), "data:image/gif;base64," + "A" * 200
    budget.left = steps
    source = f'<i hidden>secret</i>{TABLE}<a href="{URL}">go</a><img src="{picture}">'
    read = render(source.encode(), b"utf-8", budget)
    assert (read.anomalies, read.cut_short, read.sure_text) == ([], True, None)
    assert read.text.startswith("server\ndone")
    assert "secret" not in read.text
    assert ([link.url for link in read.links], read.data_uris) == ([URL], [picture])


@pytest.mark.parametrize(
    "source",
    [
        f"{TABLE}<style>table{{display:none}}</style>",
        f"{TABLE}<body hidden>",
        f"<style>table:not(:last-child){{display:none}}</style>{TABLE}<p>word",
        f"<div hidden>{TABLE}</div>",
        f"<details>{TABLE}</details>",
        "<p>\u2800\u2800</p>" * 30_000,
    ],
    ids=["late sheet", "late body", "last child", "hidden", "doubtful", "filler"],
)
def test_length_does_not_excuse_what_may_not_show(source):
    assert {anomaly.test for anomaly in page(source).anomalies} == {"OVER_LIMIT"}


@pytest.mark.parametrize("read", [render, without_tags])
@pytest.mark.parametrize(("words", "anomalies"), [(1, 1), (3000, 0)])
def test_decoding_is_bounded(read, words, anomalies):
    source = b"word " * words + b"<!--" + b"\xff" * 25_000_000 + b"--><a href=%b>" % URL.encode()
    start = time.process_time()
    found = read(source, b"windows-1253")
    assert time.process_time() - start < 1.5
    assert (found.text[:4], len(found.anomalies), found.cut_short) == ("word", anomalies, True)
    assert [link.url for link in found.links] == [URL]


def test_text_after_a_large_picture_is_decoded():
    read = page(f'<img src="data:image/gif;base64,{"A" * 3_000_000}">café')
    assert (read.text, read.cut_short) == ("café", False)


@pytest.mark.parametrize("read", [render, without_tags])
@pytest.mark.parametrize(
    ("base", "target"),
    [
        ("", "ht&#9;tps://login.exa\nmple/qr"),
        ("", "&#1;https:\\\\login.example\\qr"),
        ("", "https:login.example/qr"),
        ("https://login.example/a/b", "../qr"),
        ("https://login.example/", "https:qr"),
        ("https://other.example/", "///login.example/qr"),
        ("http://other.example/", "https:/login.example/qr"),
    ],
)
def test_links_lead_where_a_browser_goes(read, base, target):
    source = f'<head><base href="{base}"></head><a href="{target}">go</a>'
    assert read(source.encode(), b"utf-8").links[-1].url == URL


def test_parts_can_share_a_budget():
    source, budget = b"<p>word" * 10_000, Budget(1_000_000)
    pages = [render(source, b"utf-8", budget) for _ in range(30)]
    assert (pages[0].sure_text, pages[-1].sure_text) == (None, "")
    assert pages[-1].text.split() == ["word"] * 10_000


def test_junk_links_do_not_crowd_out_the_real_one():
    junk = "".join(f'<a href="https://junk.example/{n}">some words</a>' for n in range(600))
    read = page(f'{junk}<a href="{URL}">go</a>')
    assert (len(read.links), read.links[-1], read.anomalies) == (limits.LINKS, (URL, "go"), [])


def test_every_picture_in_a_style_is_found():
    pictures = [f"data:image/gif;base64,{n}" for n in range(120)]
    css = "background:" + ",".join(f"url({picture})" for picture in pictures)
    assert page(styled(css)).data_uris == pictures


def modules():
    code = zxingcpp.create_barcode(URL, zxingcpp.BarcodeFormat.QRCode)
    return (np.array(zxingcpp.write_barcode_to_image(code)) < 128).tolist()


def half_blocks(shades=" ▄▀█"):
    rows = modules()
    pairs = zip_longest(rows[::2], rows[1::2], fillvalue=[False] * len(rows))
    return ["".join(shades[2 * a + b] for a, b in zip(*pair, strict=True)) for pair in pairs]


def whole_blocks(dark, light):
    return ["".join(dark if module else light for module in row) for row in modules()]


@pytest.mark.parametrize(
    "lines",
    [half_blocks(), half_blocks("█▀▄ "), whole_blocks("██", "  "), whole_blocks("█", "░")],
    ids=["halves", "inverted", "doubles", "singles"],
)
def test_a_code_of_block_characters(lines):
    assert drawn_codes.links_in_text("\n".join(["Scan this:", *lines, "Thanks"])) == [URL]
    assert page("<pre>" + "\n".join(lines)).qr_links == [URL]
    assert page("<br>\n".join(lines).replace(" ", "&nbsp;")).qr_links == [URL]


@pytest.mark.parametrize("dark", ["<td bgcolor=black>", "<td class=d>"])
def test_a_code_of_table_cells(dark):
    rows = (
        "<tr>".join(whole_blocks(dark, "<td>")).replace(">", "></td>").replace("<tr></td>", "<tr>")
    )
    assert page(f"<style>.d{{background:#123}}</style><table><tr>{rows}").qr_links == [URL]


@pytest.mark.parametrize("row", ["<div>{}</div>", "{}"], ids=["rows", "grid"])
@pytest.mark.parametrize("tag", ["div", "span"])
def test_a_code_of_boxes(row, tag):
    rows = whole_blocks(f"<{tag} class=d></{tag}>", f"<{tag} class=l></{tag}>")
    boxes = "".join(map(row.format, rows))
    assert page(f"<style>.d{{background:#123}}</style><div>{boxes}</div>").qr_links == [URL]


def test_a_bar_chart_is_no_code():
    assert drawn_codes.links_in_text("\n".join("█" * n for n in range(60))) == []


@pytest.mark.parametrize(
    "css", ["body{-webkit-transform:scale(1)}", "@media (prefers-color-scheme:dark){p{color:#fff}}"]
)
def test_the_habits_of_templates_put_nothing_in_doubt(css):
    page = render(f"<style>{css}</style><p>word".encode(), b"utf-8")
    assert (page.text, page.sure_text) == ("word", None)


def test_a_wide_padding_is_not_taken_for_two_small_ones():
    css = "body{padding-left:1000px}p{position:relative;left:-1000px}"
    assert render(f"<style>{css}</style><p>word".encode(), b"utf-8").text == "word"
