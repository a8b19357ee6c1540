"""Parses text with spaCy and prints CoNLL-U. Each line of the input is one document.

pip install spacy && python -m spacy download en_core_web_sm
python scripts/conllu.py texts.txt > texts.conllu
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import spacy
from spacy.tokens import Doc, Token


def word_line(word: Token, first: int) -> str:
    is_root = word.head == word
    head, label = (0, "root") if is_root else (word.head.i - first + 1, word.dep_)
    space = "" if word.whitespace_ else "SpaceAfter=No"
    fields = [word.i - first + 1, word.text, word.lemma_, word.pos_, word.tag_]
    fields += [word.morph, head, label, "", space]
    return "\t".join(str(field) or "_" for field in fields)


def document_lines(document: Doc, number: int) -> Iterator[str]:
    yield f"# newdoc id = d{number}"
    for position, sentence in enumerate(document.sents, 1):
        yield f"# sent_id = d{number}_s{position}"
        yield f"# text = {sentence.text}"
        yield from (word_line(word, sentence.start) for word in sentence)
        yield ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path)
    parser.add_argument("--model", default="en_core_web_sm")
    arguments = parser.parse_args()
    lines = arguments.texts.read_text(encoding="utf-8-sig").split("\n")
    # spaCy would make a word of each run of spaces.
    texts = [(" ".join(line.split()), n) for n, line in enumerate(lines, 1)]
    pipeline = spacy.load(arguments.model)
    for document, number in pipeline.pipe((t for t in texts if t[0]), as_tuples=True):
        for line in document_lines(document, number):
            sys.stdout.buffer.write(f"{line}\n".encode())


if __name__ == "__main__":
    main()
