"""One module for each parser. It has `SEEDS`, `WORDS` to splice in, and one of two functions.

`as_message(data) -> bytes` wraps the input in a message, which then gets a verdict.
`run(data) -> None` calls some other parser, which may answer with a FilterdError.
"""
