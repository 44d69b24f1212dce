"""`Chain`: elements and the edges between them, as one element."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Self

from crawlproj.chain.calling import Outputs
from crawlproj.chain.element import Bin, Element, WiringError
from crawlproj.chain.flow import Edge, Flow, Wiring
from crawlproj.chain.values import Value
from crawlproj.common.user_input import suggestion


class Chain(Bin):
    """Joined elements: `Chain(a, b)` is `a ! b`. Input goes to the first, and output comes from open ends."""

    def __init__(self, *elements: Element) -> None:
        self._elements: dict[int, Element] = {}
        self._edges: dict[int, list[tuple[str, Element]]] = defaultdict(list)
        self._exposed: list[tuple[Element, str]] = []
        self.branch(*elements)

    def branch(self, *elements: Element, port: str | None = None) -> Self:
        """Join the elements in a row, from `port` of the first. Any of them may be in the chain already."""
        self._elements.update((id(element), element) for element in elements)
        for source, target in pairwise(elements):
            edge = (_port_of(source, port), target)
            if edge not in self._edges[id(source)]:
                self._edges[id(source)].append(edge)
            port = None
        return self._changed()

    def expose(self, element: Element, port: str | None = None) -> Self:
        """Make a port an open end, though its element has links."""
        self._exposed.append((element, _port_of(element, port)))
        return self._changed()

    def process(self, value: Value) -> Outputs:
        entries = self._sources() if value.is_beginning else self.members[:1]
        return Flow(self._wiring).run(entries, value)

    def walk(self) -> Iterator[Element]:
        yield self
        for element in self._elements.values():
            yield from element.walk()

    @property
    def members(self) -> list[Element]:
        return list(self._elements.values())

    def ports_into(self, target: Element) -> list[tuple[Element, str]]:
        """The elements that are linked to `target`, each with its port."""
        return [(each, port) for each in self.members for port, end in self._edges[id(each)] if end is target]

    def ends_behind(self, port: str) -> list[tuple[Element, str]]:
        """The open ends that make up one of the chain's own ports, each with its port."""
        return [
            (self._elements[key], own) for (key, own), outer in self._wiring.exits.items() if outer == port
        ]

    def unfed(self, *, has_input: bool) -> list[Element]:
        """The elements that no value can reach."""
        members = self.members
        reached = self._reached_from(self._sources() + (members[:1] if has_input else []))
        return [element for element in members if id(element) not in reached]

    @cached_property
    def workers(self) -> int:  # type: ignore[override]
        """As many inputs at once as any element takes, or a `Dispatcher` inside would get one at a time."""
        return max((element.workers for element in self._elements.values()), default=1)

    @cached_property
    def ports(self) -> tuple[str, ...]:  # type: ignore[override]
        """The ports of its open ends, where they agree."""
        kinds = {element.ports for element in self._open_ends()}
        if self._exposed or len(kinds) > 1:
            return Element.ports
        return kinds.pop() if kinds else ()

    @cached_property
    def _wiring(self) -> Wiring:
        edges = defaultdict(list)
        order = {key: position for position, key in enumerate(self._elements)}
        for key in self._elements:
            for port, target in self._edges[key]:
                closes_loop = order[id(target)] <= order[key] and key in self._reached_from([target])
                edges[key, port].append(Edge(target, closes_loop))
        return Wiring(edges, self._exits())

    def _exits(self) -> dict[tuple[int, str], str]:
        exits = {(id(element), port): self.ports[0] for element, port in self._exposed}
        for element in self._open_ends():
            if element.ports == self.ports:
                exits |= {(id(element), port): port for port in element.ports}
            else:
                exits[id(element), element.ports[0]] = self.ports[0]
        return exits

    def _open_ends(self) -> list[Element]:
        used = {id(element) for element, _ in self._exposed}
        return [
            element
            for key, element in self._elements.items()
            if element.ports and not self._edges[key] and key not in used
        ]

    def _sources(self) -> list[Element]:
        return [element for element in self._elements.values() if element.is_source]

    def _reached_from(self, elements: Iterable[Element]) -> set[int]:
        reached: set[int] = set()
        waiting = list(map(id, elements))
        while waiting:
            if (key := waiting.pop()) not in reached:
                reached.add(key)
                waiting.extend(id(target) for _, target in self._edges[key])
        return reached

    def _changed(self) -> Self:
        for cached in ("workers", "ports", "_wiring"):
            vars(self).pop(cached, None)
        return self


def _port_of(element: Element, port: str | None) -> str:
    if not element.ports:
        raise WiringError(element, f"{element.label} has no output; branch off before it, with name=x and x.")
    if port and port not in element.ports:
        raise WiringError(element, f"{element.label} has no port {port}{suggestion(port, element.ports)}")
    return port or element.ports[0]
