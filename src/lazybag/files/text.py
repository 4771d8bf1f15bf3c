"""From bytes to blocks of whole lines in UTF-8."""

import codecs
from collections.abc import Iterator
from typing import BinaryIO

from lazybag.utils.checks import warn

BLOCK = 2**23
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
NOT_TEXT = "It is not text in UTF-8, UTF-16 or Windows-1252, or has NUL characters. Mend it, or name its --encoding."


def utf8_blocks(stream: BinaryIO, encoding: str | None) -> Iterator[bytes]:
    """Blocks that end at the end of a line, outside quotes."""
    rest = b""
    for block in _recoded(stream, encoding):
        block = rest + (block if b"\n" in block else block.replace(b"\r", b"\n"))
        end = block.rfind(b"\n") + 1
        in_quotes = b'"' in block and block.count(b'"', 0, end) % 2 and len(block) < 4 * BLOCK
        rest = block if in_quotes else block[end:]
        if end and not in_quotes:
            yield block[:end]
    if rest:
        yield rest


def _recoded(stream: BinaryIO, encoding: str | None) -> Iterator[bytes]:
    """Plain ASCII says nothing of the encoding of what follows it, so the choice waits for a block that does."""
    decoder = None
    while block := stream.read(BLOCK):
        block += stream.readline()
        if decoder is None and (encoding or not block.isascii() or b"\0" in block):
            decoder = codecs.getincrementaldecoder(encoding or _detected(block))()
        if decoder is not None:
            block = decoder.decode(block).removeprefix("\ufeff").encode()
            if b"\0" in block:
                raise ValueError(NOT_TEXT)
        yield block
    if decoder is not None:
        decoder.decode(b"", final=True)


def _detected(block: bytes) -> str:
    from chardet import detect

    found = detect(block, max_bytes=len(block), include_encodings=ENCODINGS, no_match_encoding=None)["encoding"]
    if found is None:
        raise ValueError(NOT_TEXT)
    if found == "Windows-1252":
        warn("The file is not UTF-8, so it is read as Windows-1252. If letters look wrong, name its --encoding.")
    return found
