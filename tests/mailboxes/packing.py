"""Mail in the containers that people keep it in."""

import bz2
import gzip
import io
import lzma
import plistlib
import sys
import tarfile
import zipfile

import lz4.block
import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def dovecot_lz4(content, size=1 << 16):
    blocks = (content[at : at + size] for at in range(0, len(content), size))
    packed = (lz4.block.compress(block, store_size=False) for block in blocks)
    body = b"".join(len(block).to_bytes(4) + block for block in packed)
    return b"Dovecot-LZ4\x0d\x2a\x9b\xc5" + size.to_bytes(4) + body


COMPRESSORS = {
    "gzip": lambda content: gzip.compress(content, mtime=0),
    "bzip2": bz2.compress,
    "xz": lambda content: lzma.compress(content, preset=0),
    "zstd": zstd.compress,
    "lz4": lz4.frame.compress,
    "dovecot-lz4": dovecot_lz4,
}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return content.getvalue()


def tarred(files, form=tarfile.PAX_FORMAT):
    """A str in place of bytes makes a hard link to that name."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w", format=form) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(data, str):
                member.type, member.linkname, data = tarfile.LNKTYPE, data, b""
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


def emlx(raw, flags=1):
    return b"%-10d\n%b%b" % (len(raw), raw, plistlib.dumps({"flags": flags}))


def mmdf(*raws):
    return b"".join(b"\1\1\1\1\n%b\1\1\1\1\n" % raw for raw in raws)
