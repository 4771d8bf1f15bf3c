"""From bytes to blocks of whole lines in UTF-8."""

import codecs
from collections.abc import Iterator
from typing import BinaryIO

from lazybag.utils.checks import warn

BLOCK = 2**23


def utf8_blocks(stream: BinaryIO) -> Iterator[bytes]:
    """Blocks that end at the end of a line, outside quotes. The first that is not ASCII decides the encoding."""
    decoder, rest = None, b""
    while block := stream.read(BLOCK):
        block += stream.readline()
        if decoder is None and not (block.isascii() and b"\0" not in block):
            decoder = codecs.getincrementaldecoder(_encoding(block))()
        if decoder is not None:
            block = decoder.decode(block).removeprefix("\ufeff").encode()
        block = rest + (block if b"\n" in block else block.replace(b"\r", b"\n"))
        end = block.rfind(b"\n") + 1
        in_quotes = b'"' in block and block.count(b'"', 0, end) % 2 and len(block) < 4 * BLOCK
        rest = block if in_quotes else block[end:]
        if end and not in_quotes:
            yield block[:end]
    if rest:
        yield rest


def _encoding(block: bytes) -> str:
    from charset_normalizer import from_bytes

    whole_units = block[: -1 if len(block) % 2 and block.endswith(b"\n") else None]
    candidates = ["utf_8", "utf_16", "utf_16_le", "utf_16_be"] if b"\0" in block else ["utf_8", "cp1252"]
    matches = from_bytes(whole_units, cp_isolation=candidates, threshold=1.0, preemptive_behaviour=False)
    best = next((match for match in matches if match.encoding == "utf_8" and b"\0" not in block), matches.best())
    if best is None or "\0" in str(best):
        raise ValueError("It is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8.")
    if best.encoding == "cp1252":
        warn("The file is not UTF-8, so it is read as Windows-1252. If letters look wrong, save it as UTF-8.")
    return best.encoding
