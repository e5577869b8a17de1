"""Messages written for the tests."""

import io
from email.message import EmailMessage
from email.policy import SMTP
from pathlib import Path

import numpy as np
import zxingcpp
from PIL import Image

from filterd.policy import GTUBE

CASES = Path(__file__).parent.parent / "cases"
SAMPLE = Path(__file__).parent.parent.parent / "examples" / "sample.mbox"

HAM_TEXT = (
    "Thanks for the notes. I went through the second draft on the train and left a few comments "
    "in the methods section. Shall we go over them on Thursday after the team meeting?"
)
SPAM_TEXT = (
    "Dear beneficiary, I am the widow of a late minister and I need your urgent assistance to "
    "transfer 10.5 million US dollars to your account. You will receive 40% of the fund. Send "
    "your full name, bank details and phone number today. This is 100% risk free."
)


def message(body=HAM_TEXT, subject="Second draft", html=None, attach=(), **headers):
    """Raw bytes with CRLF line ends. `attach` holds (name, bytes); Reply_To means Reply-To."""
    mail = EmailMessage(SMTP)
    defaults = {"From": "Ann Lee <ann@example.org>", "To": "bob@example.test", "Subject": subject}
    for name, value in (defaults | headers).items():
        if value is not None:
            mail[name.replace("_", "-")] = value
    mail.set_content(html or body, "html" if html else "plain")
    for name, content in attach:
        mail.add_attachment(content, "application", "octet-stream", filename=name)
    return mail.as_bytes()


def ham(number=0):
    return message(f"{HAM_TEXT}\nRoom {number}", Message_ID=f"<ham-{number}@example.org>")


def spam(number=0):
    return message(
        f"{SPAM_TEXT}\nRef {number}",
        "URGENT ASSISTANCE NEEDED",
        From="Mrs Grace <grace@example.net>",
        Message_ID=f"<spam-{number}@example.net>",
    )


def gtube():
    return message(GTUBE)


def mbox(*raws):
    separator = b"From ann@example.org Mon Jan  1 10:00:00 2024\n"
    return b"".join(separator + raw.replace(b"\r\n", b"\n") + b"\n" for raw in raws)


def picture_bytes(image, image_format="PNG", **options):
    content = io.BytesIO()
    image.save(content, image_format, **options)
    return content.getvalue()


def qr_code(text):
    code = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode)
    modules = np.asarray(zxingcpp.write_barcode_to_image(code))
    return picture_bytes(Image.fromarray(modules.repeat(6, 0).repeat(6, 1)))
