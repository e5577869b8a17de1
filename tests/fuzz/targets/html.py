"""HTML parts, with their style sheets and drawn codes."""

SEEDS: list[bytes] = [
    b'<!doctype html><body bgcolor=fff text="#111"><b>Hi</b> <a href="http://a.example">go</a>',
    b'<meta charset="shift_jis"><table><tr><td bgcolor=black colspan=2><font color=white>\x87\x40',
    b"<style>:root{--a:none}@media all and (max-width:600px){div>p.a:nth-child(2){display:var(--a)"
    b'!important}}p::after{content:"x"}</style><div><p>one<p class=a>two</div>',
    b'<p style="font:0/0 a;color:rgba(0,0,0,.5);background:url(data:image/gif;base64,R0) #fff;'
    b'height:calc(1px + 1em);overflow:hidden;d\\69splay:block">text</p>',
    b"<details><summary>a</summary>b</details><svg><style>c</style><text>d</svg><!-- <p> -->",
    ("<pre>" + "█▀▀▀▀▀█ ▄▀▄▀▄ █▀▀▀▀▀█\n" * 12).encode(),
]
WORDS: list[bytes] = [
    *b"< > </ <!-- --> <![CDATA[ <div> <p>x </p> <b> </b> <nobr> <table> <tr> <td>".split(),
    *b"<select> <option> <template> <svg> <math> <style> </style> <script> <textarea>".split(),
    *b"&shy; &#9999999999; \" ' = \\ \\41 /* */ { } ( ) [ ] ; : , + ~ * & 1e999 %".split(),
    *b"url( var(--a) --a:var(--a)var(--a); calc( rgb( hsl( :not( :is( :has( :nth-child(2n)".split(),
    *b"display:none; font-size:9e9em; !important @media{ @supports( a{color:red}".split(),
    b"<b id=1 title=x>",
    b"<a href=http://a.example>",
    b"<body a=1>",
    b"<td bgcolor=#000>",
    b' a="<"',
    b"div div ",
    b"\0",
    "█▄\u2060".encode(),
]


def as_message(data: bytes) -> bytes:
    return b"From: a@example.com\nSubject: hello\nContent-Type: text/html\n\n" + data
