"""QR codes that are drawn with characters or table cells, and not sent as pictures."""


def links_in_text(text: str) -> list[str]:
    return []
