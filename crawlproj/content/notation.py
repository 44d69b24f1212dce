"""Writes exponents, indexes and MathML in one line of plain text, as in `2^31-1/2`."""

import re

from selectolax.lexbor import LexborNode

SIGNS = {"sup": "^", "sub": "_"}
_SIGNS_OF_OPERANDS = {
    **dict.fromkeys(("msup", "mover"), ("", "^")),
    **dict.fromkeys(("msub", "munder"), ("", "_")),
    **dict.fromkeys(("msubsup", "munderover"), ("", "_", "^")),
    "mfrac": ("", "/"),
    "mroot": ("", "^(1/"),
}
_MARKS = {"msqrt": ("√(", ")"), "mfenced": ("(", ")"), "mtable": ("[", "]")}
_SEPARATORS = {"mfenced": ", ", "mtr": ", ", "mtable": "; "}
_TOKENS = ("mi", "mn", "mo", "mtext")
NOTATION_TAGS = frozenset({*SIGNS, *_SIGNS_OF_OPERANDS, *_MARKS, *_TOKENS, "mrow", "mstyle", "mtr", "mtd"})
_TERM = re.compile(r"\s*(?:[-+\u2212]?[\w.]+|\S?)\s*")
_RAISED_FOR_LOOKS = {"st", "nd", "rd", "th", "®", "™", ""}
_WRAPPERS = 4


def marks_around(node: LexborNode) -> tuple[str, str]:
    """What stands before and after the text of an element with one of the `NOTATION_TAGS`."""
    tag, parent = node.tag or "", node.parent
    if tag in SIGNS:
        is_footnote = node.first_child is not None and node.first_child.tag == "a"
        if tag == "sup" and (is_footnote or only_text(node) in _RAISED_FOR_LOOKS):
            return "", ""
        following = (node.next and node.next.text_content) or ""
        is_clear = _is_one_term(node) and not following[:1].isalnum()
        return (SIGNS[tag], "") if is_clear else (f"{SIGNS[tag]}(", ")")
    before, after = _MARKS.get(tag, ("", ""))
    around, earlier = (parent and parent.tag) or "", _beside(node, "prev")
    if parent and (signs := _SIGNS_OF_OPERANDS.get(around)):
        place = 0 if earlier is None else 1 if _beside(earlier, "prev") is None else 2
        sign = signs[min(place, len(signs) - 1)]
        runs_on = sign and around != "mfrac" and _is_operand(_beside(parent, "next"))
        if not before and (runs_on or not _is_one_term(node)):
            before, after = "(", ")"
        return sign + before, after + ")" * sign.count("(")
    if tag == "mfrac" and (_is_operand(earlier) or _is_operand(_beside(node, "next"))):
        return "(", ")"
    return (_SEPARATORS.get(around, "") if earlier else "") + before, after


def linear_text(node: LexborNode, *, is_math: bool = False) -> str:
    """A node's text with the marks of its notation."""
    tag = node.tag or "-"
    if tag == "-text":
        return node.text_content or ""
    if tag[0] == "-" or tag.startswith("annotation"):
        return ""
    is_math = is_math or tag == "math"
    # In MathML, spacing between elements means nothing.
    children = node.iter(include_text=not is_math or tag in _TOKENS or next(node.iter(), None) is None)
    before, after = marks_around(node) if tag in NOTATION_TAGS else ("", "")
    return before + "".join([linear_text(child, is_math=is_math) for child in children]) + after


def only_text(node: LexborNode) -> str | None:
    """The text of an element that holds one text node, perhaps in a few wrappers that add no mark."""
    for _ in range(_WRAPPERS):
        if (child := node.first_child) is None:
            return ""
        if child.next is not None:
            break
        if (tag := child.tag) == "-text":
            return child.text_content
        if tag not in ("span", "b", "i", "em", "var", "mrow", *_TOKENS):
            break
        node = child
    return None


def _is_one_term(node: LexborNode) -> bool:
    return (text := only_text(node)) is not None and bool(_TERM.fullmatch(text))


def _is_operand(node: LexborNode | None) -> bool:
    return node is not None and node.tag != "mo" and not (node.tag or "").startswith("annotation")


def _beside(node: LexborNode, side: str) -> LexborNode | None:
    found: LexborNode | None = getattr(node, side)
    while found is not None and not found.is_element_node:
        found = getattr(found, side)
    return found
