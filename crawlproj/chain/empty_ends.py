"""Finds the elements that left an end of a chain without any value."""

from collections.abc import Iterator

from crawlproj.chain.element import Element, Sink, Wrapper
from crawlproj.chain.graph import Chain


def why_ends_are_empty(whole: Element) -> list[str]:
    """A sentence for each such element, after a run. A last page's lack of a next link is not one."""
    causes = [
        cause
        for chain in whole.walk()
        if isinstance(chain, Chain) and chain.inputs_taken
        for member in chain.members
        if not member.inputs_taken and any(map(_expects_values, member.walk()))
        for cause in _before(chain, member, set())
    ]
    return list(dict.fromkeys(causes))


def _expects_values(element: Element) -> bool:
    return isinstance(element, Sink) and not element.allow_empty


def _before(chain: Chain, idle: Element, seen: set[int]) -> Iterator[str]:
    if id(idle) not in seen:
        seen.add(id(idle))
        for source, port in chain.ports_into(idle):
            yield from _within(source, port) if source.inputs_taken else _before(chain, source, seen)


def _within(element: Element, port: str) -> Iterator[str]:
    if isinstance(element, Wrapper):
        yield from _within(element.inner, port)
    elif isinstance(element, Chain):
        for end, own in element.ends_behind(port):
            yield from _within(end, own) if end.inputs_taken else _before(element, end, set())
    elif len(element.ports) > 1:
        yield f"{element.label} {element.query}".rstrip() + f" sent nothing to {port}"
    else:
        yield (
            f"{element.label} {element.query} matched nothing"
            if element.query
            else f"{element.label} gave nothing"
        )
