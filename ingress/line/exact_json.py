"""Reading JSON so that writing it again changes no number. orjson rounds what does not fit in 64 bits."""

import json
from typing import Any

import orjson

# Every character of a number becomes "0", and everything that may stand before a number becomes ":".
_SHAPES = bytes.maketrans(b"123456789.-,[ \t\r\n", b"00000000000::::::")
# A float keeps only 15 digits for certain.
_LONG_NUMBER = b":" + b"0" * 16


def may_be_rounded(text: bytes) -> bool:
    """A quick test, which may also be true of digits inside a string."""
    return _LONG_NUMBER in text.translate(_SHAPES)


def loads(text: bytes) -> Any:
    """The result is only for `orjson.dumps`, because its numbers may be pieces of JSON text."""
    if may_be_rounded(text):
        return json.loads(text, parse_int=orjson.Fragment, parse_float=orjson.Fragment)
    return orjson.loads(text)
