"""Modified UTF-7 (RFC 3501 5.1.3), which is how servers spell folder names on disk."""

import base64
import re


def encode(name: str) -> str:
    def encoded(run: re.Match[str]) -> str:
        digits = base64.b64encode(run[0].encode("utf-16-be"), b"+,").decode()
        return f"&{digits.rstrip('=')}-"

    return re.sub(r"[^ -~]+", encoded, name.replace("&", "&-"))


def decode(name: str) -> str:
    """What is not well formed is kept, as some programs store names unencoded."""

    def decoded(run: re.Match[str]) -> str:
        try:
            return base64.b64decode(run[1] + "==", b"+,").decode("utf-16-be") or "&"
        except ValueError:
            return run[0]

    return re.sub(r"&([A-Za-z0-9+,]*)-", decoded, name)
