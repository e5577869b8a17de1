"""Writing small Outlook .msg files (MS-OXMSG, in the container of MS-CFB)."""

import struct

_END, _FREE, _FAT = 0xFFFFFFFE, 0xFFFFFFFF, 0xFFFFFFFD
_SECTOR, _MINI_SECTOR, _MINI_CUTOFF = 512, 64, 4096


def msg_file(subject="Second draft", body="", **details):
    """`details` are those of `msg_storage`."""
    return compound_file(msg_storage(subject, body, **details) | {"__nameid_version1.0": {}})


def msg_storage(
    subject,
    body,
    html=None,
    sender=("Ann Lee", "ann@example.org"),
    to=(("Bob", "bob@example.test"),),
    headers=None,
    attach=(),
    more=(),
):
    """`attach` holds (name, bytes), or (name, msg_storage(...)) for an attached message.

    `headers` is the text of the transport headers, and `more` has other properties by their IDs.
    """
    properties = {0x001A: "IPM.Note", 0x0037: subject, 0x1000: body, 0x007D: headers}
    properties |= {0x0C1A: sender[0], 0x0C1F: sender[1]}
    if html:
        properties |= {0x1013: html.encode(), 0x3FDE: 65001}
    counts = struct.pack("<8x4I8x", len(to), len(attach), len(to), len(attach))
    storage = _storage(properties | dict(more), counts)
    for number, (name, address) in enumerate(to):
        recipient = {0x0C15: 1, 0x3001: name, 0x3003: address}
        storage[f"__recip_version1.0_#{number:08X}"] = _storage(recipient, bytes(8))
    for number, (name, content) in enumerate(attach):
        attachment = {0x3707: name, 0x3701: content, 0x3705: 5 if isinstance(content, dict) else 1}
        storage[f"__attach_version1.0_#{number:08X}"] = _storage(attachment, bytes(8))
    return storage


def _storage(properties, table):
    storage = {}
    for tag, value in properties.items():
        if value is None:
            continue
        kind = {int: 0x0003, str: 0x001F, bytes: 0x0102, dict: 0x000D}[type(value)]
        if isinstance(value, str):
            value = value.encode("utf-16-le")
        elif isinstance(value, dict):  # an attached message's table has a shorter header
            rows = value["__properties_version1.0"]
            value = value | {"__properties_version1.0": rows[:24] + rows[32:]}
        table += struct.pack("<HHIQ", kind, tag, 6, value if kind == 0x0003 else len(value))
        if kind != 0x0003:
            storage[f"__substg1.0_{tag:04X}{kind:04X}"] = value
    return storage | {"__properties_version1.0": table}


class _Sectors:
    def __init__(self, size):
        self.size, self.content, self.table = size, bytearray(), []

    def add(self, content):
        """The first sector of its chain."""
        if not content:
            return _END
        first, count = len(self.table), -(-len(content) // self.size)
        self.content += content.ljust(count * self.size, b"\0")
        self.table += [*range(first + 1, first + count), _END]
        return first

    def packed_table(self):
        table = self.table + [_FREE] * (-len(self.table) % (_SECTOR // 4))
        return struct.pack(f"<{len(table)}I", *table)


def compound_file(tree):
    """From names to bytes or to further dicts, up to about 7 MB."""
    sectors, minis, entries = _Sectors(_SECTOR), _Sectors(_MINI_SECTOR), [None]

    def add(siblings):
        """The root of their search tree."""
        if not siblings:
            return _FREE
        middle, number = len(siblings) // 2, len(entries)
        name, value = siblings[middle]
        entries.append(None)
        left, right = add(siblings[:middle]), add(siblings[middle + 1 :])
        if isinstance(value, dict):
            entries[number] = _entry(name, 1, left, right, add(_in_order(value)), 0, 0)
        else:
            first = (minis if len(value) < _MINI_CUTOFF else sectors).add(value)
            entries[number] = _entry(name, 2, left, right, _FREE, first, len(value))
        return number

    top = add(_in_order(tree))
    stream = bytes(minis.content)
    entries[0] = _entry("Root Entry", 5, _FREE, _FREE, top, sectors.add(stream), len(stream))
    mini_table = minis.packed_table()
    mini_first, directory = sectors.add(mini_table), sectors.add(b"".join(entries))
    used = len(sectors.table)
    count = -(-used // (_SECTOR // 4 - 1))
    sectors.table += [_FAT] * count
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack("<16x5H6x", 62, 3, 0xFFFE, 9, 6)
    header += struct.pack("<5I", 0, count, directory, 0, _MINI_CUTOFF)
    header += struct.pack("<4I", mini_first, len(mini_table) // _SECTOR, _END, 0)
    header += struct.pack("<109I", *range(used, used + count), *[_FREE] * (109 - count))
    return header + bytes(sectors.content) + sectors.packed_table()


def _in_order(storage):
    return sorted(storage.items(), key=lambda item: (len(item[0]), item[0].upper()))


def _entry(name, kind, left, right, child, first, size):
    wide = name.encode("utf-16-le") + b"\0\0"
    return struct.pack("<64sHBB3I36xIQ", wide, len(wide), kind, 1, left, right, child, first, size)
