"""Lays out the items of an HTML list as Markdown, with the numbers that a browser shows."""

import re

from selectolax.lexbor import LexborNode

_NESTED_LIST = re.compile(r"- |1\. ")
_NO_PARAGRAPH = re.compile(r"```|[>|]|(?:-|\d+\.|#+) ")
_INTEGER = re.compile(r"\s*[-+]?\d{1,8}\s*")
_ROMAN_DIGITS = ("", "a", "aa", "aaa", "ab", "b", "ba", "baa", "baaa", "ac")


def list_block(node: LexborNode, children: list[tuple[LexborNode, list[str]]]) -> str:
    """A list, from its children and their blocks."""
    if node.tag != "ol":
        return "\n".join(_item("- ", blocks) for _, blocks in children if blocks)
    numbers = _numbers(node, [child for child, _ in children])
    items = [
        (number, _spelled(number, child.attrs.get("type") or node.attrs.get("type")), blocks)
        if child.tag == "li"
        else (number, "", blocks)
        for number, (child, blocks) in zip(numbers, children, strict=True)
        if blocks
    ]
    labels = [label for _, label, _ in items if label]
    first = items[0][0] if items else 0
    if first >= 0 and labels == [str(first + index) for index in range(len(labels))]:
        return "\n".join(_item(f"{number}. ", blocks) for number, _, blocks in items)
    # Markdown can only count up by one, so any other numbering is text after a bullet.
    return "\n".join(_item("- ", _labelled(label, blocks)) for _, label, blocks in items)


def _item(marker: str, blocks: list[str]) -> str:
    text = blocks[0] + "".join(("\n" if _NESTED_LIST.match(each) else "\n\n") + each for each in blocks[1:])
    return marker + re.sub(r"\n(?=.)", "\n" + " " * len(marker), text)


def _labelled(label: str, blocks: list[str]) -> list[str]:
    if not label:
        return blocks
    label += "\\." if label.isdecimal() else "."
    return [label, *blocks] if _NO_PARAGRAPH.match(blocks[0]) else [f"{label} {blocks[0]}", *blocks[1:]]


def _numbers(node: LexborNode, children: list[LexborNode]) -> list[int]:
    step = -1 if "reversed" in node.attrs else 1
    number = _integer(node.attrs.get("start"), 1 if step > 0 else sum(each.tag == "li" for each in children))
    numbers = []
    for child in children:
        is_item = child.tag == "li"
        number = _integer(child.attrs.get("value"), number) if is_item else number
        numbers.append(number)
        number += step * is_item
    return numbers


def _integer(value: str | None, default: int) -> int:
    return int(value) if value and _INTEGER.fullmatch(value) else default


def _spelled(number: int, kind: str | None) -> str:
    text = ""
    if kind in ("a", "A") and number > 0:
        while number:
            number, letter = divmod(number - 1, 26)
            text = chr(ord("a") + letter) + text
    elif kind in ("i", "I") and 0 < number < 4000:
        for digit, letters in zip(f"{number:04}", ("mmm", "cdm", "xlc", "ivx"), strict=True):
            text += _ROMAN_DIGITS[int(digit)].translate(str.maketrans("abc", letters))
    return (text.upper() if kind in ("A", "I") else text) or str(number)
