"""Attachments, known by their content. Nothing is executed, fetched or written to disk.

`reader.py` has the way in. Each format's module is imported when such a file is first met.
"""
