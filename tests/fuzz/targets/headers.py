"""The fields that are read for a verdict."""

SEEDS = [
    b'From: "Lee, Ann" (work) <ann@example.org>\nSubject: Re: =?utf-8?q?caf=C3=A9?= now\n',
    b"From: ann@example.org (Ann)\nTo: a@b.example, c@d.example\nReply-To: <x@gmail.com>\n",
    b"Subject: ABC DEF a@b.example\nFrom: PayPal.com <a@xn--pypal-4ve.com>\nMessage-ID: <a@b>\n",
    b"Content-Disposition: attachment; filename*0*=utf-8''a%20; filename*1=\"b.exe\"\n",
    b"From: Shop <a@shop.com>\nDKIM-Signature: v=1; d=shop.com; s=a\nList-Id: <a.shop.com>\n",
    b"From: a@example.org\nAuthentication-Results: mx; dkim=fail (bad) header.d=example.org\n",
]
WORDS = [
    *(bytes([byte]) for byte in b' \t()<>@",;:\\=.[A!$\xff'),
    *(b"\n ", b"\nFrom:", b"\nSubject: ", b"\nCc:", b"\nc", b"\nContent-Type: a/b", b"; name="),
    *(b"=?utf-8?b?QQ=QQ?=", b"=?utf-7?q?+2AA-?=", b"=?", b"?=", b"a@b.com ", b"; dkim=pass"),
    *(it.encode() for it in "\u2060\u0301\u0316\ufdfa\U000e0139\u0430"),
]


def as_message(data: bytes) -> bytes:
    return data + b"\nPlease see https://example.org/notes before Thursday.\n"
