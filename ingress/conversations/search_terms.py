"""The terms of the search index.

Chinese has no spaces, and most of its words have two characters, which SQLite's own tokenizers cannot find.
So every character and every pair is a term. Letters and digits repeat so often that they also get triples.

A message is taken out of the index by naming its terms again. So `of_message` may change only together with
a migration that empties the index.
"""

import re
from operator import add

# The index would split a term at any of these.
_SEPARATORS = {code: "¤" for code in range(128) if not chr(code).isalnum()}
_TRIPLES = re.compile(r"(?=([0-9A-Za-z¤]{3}))")


def of_message(text: str) -> str:
    text = text.translate(_SEPARATORS)
    return " ".join([*text, *map(add, text, text[1:]), *_TRIPLES.findall(text)])


def query_for(text: str) -> str:
    """Matches every message that contains the text, and a few that only have its parts."""
    text = text.translate(_SEPARATORS)
    triples = _TRIPLES.findall(text)
    pairs = [pair for pair in map(add, text, text[1:]) if not any(pair in triple for triple in triples)]
    return " ".join(f'"{term}"' for term in dict.fromkeys([*triples, *pairs] or [text]))
