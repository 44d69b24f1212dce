"""Reads the words of a chain into elements and edges."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple, NoReturn

from crawlproj.chain.catalogue import Options, element_class
from crawlproj.chain.element import Element, OptionError, WiringError, Wrapper
from crawlproj.chain.graph import Chain
from crawlproj.chain.running import check_chain
from crawlproj.chain.words import ChainError, Word, split_words
from crawlproj.common.text import cause_of
from crawlproj.common.user_input import suggestion
from crawlproj.errors import UsageError

_DEEPEST_NESTING = 20


class _Step(NamedTuple):
    word: Word
    element: Element | None
    """None for `x.` and `x.PORT`, which may come before the element that they name."""


def parse_chain(*arguments: str, is_whole: bool = False) -> Chain:
    """Builds a chain from its text. One that `is_whole` must start by itself. Raises UsageError."""
    words = split_words(arguments)
    if not words:
        raise UsageError(
            "give a chain, such as GetPage url=URL ! Select css=title::text; --list names the elements"
        )
    return _Parser(words).read(is_whole)


class _Parser:
    def __init__(self, words: list[Word]) -> None:
        self._words = words
        self._unread = deque(words)
        self._names = {word.text for word in words if word.option == "name"}
        self._used_names = {word.text.partition(".")[0] for word in words if self._is_reference(word)}
        self._words_of: dict[int, Word] = {}

    def read(self, is_whole: bool) -> Chain:
        if unclosed := next((word for word in self._words if word.has_open_quote), None):
            self._refuse(unclosed, "this quote is never closed")
        chain = self._chain(depth=0)
        if self._unread:
            self._refuse(self._unread[0], "this ) closes no bin")
        try:
            if is_whole:
                check_chain(chain)
        except WiringError as error:
            self._refuse(self._words_of.get(id(error.element), self._words[0]), str(error))
        return chain

    def _chain(self, depth: int) -> Chain:
        branches = []
        while self._unread and not self._is_next(")"):
            branches.append(self._branch(depth))
        members = [step for branch in branches for step in branch if step.element]
        named = self._by_name(members)
        chain = Chain()
        for _, element in members:
            assert element
            chain.branch(element)
        for branch in branches:
            self._join(chain, branch, named)
        return chain

    def _branch(self, depth: int) -> list[_Step]:
        steps = [self._step(depth)]
        while self._is_next("!"):
            mark = self._unread.popleft()
            if not self._unread or self._is_next(")", "!"):
                self._refuse(mark, "an element must follow this !")
            steps.append(self._step(depth))
        return steps

    def _step(self, depth: int) -> _Step:
        word = self._unread.popleft()
        if word.option:
            self._refuse(word, f"{word.option}= belongs to no element")
        if word.means("!"):
            self._refuse(word, "an element must come before this !")
        if self._is_reference(word):
            return _Step(word, None)
        element = self._bin(word, depth + 1) if word.means("(") else self._element(word, depth)
        self._words_of[id(element)] = word
        return _Step(word, element)

    def _bin(self, opening: Word, depth: int) -> Chain:
        if depth > _DEEPEST_NESTING:
            self._refuse(opening, f"bins are nested more than {_DEEPEST_NESTING} deep")
        name = self._unread.popleft() if self._unread and self._unread[0].option == "name" else None
        if self._is_next(")"):
            self._refuse(opening, "this bin is empty")
        chain = self._chain(depth)
        if not self._unread:
            self._refuse(opening, "this bin is never closed")
        self._unread.popleft()
        chain.name = self._name_in(name)
        return chain

    def _element(self, word: Word, depth: int) -> Element:
        with self._blaming(word):
            kind = element_class(word.text)
        options, given = Options(kind), self._option_words()
        name = self._name_in(given.pop("name", None)) if self._is_named(options, given) else None
        values = {option: self._value(word, options, each) for option, each in given.items()}
        if missing := [option for option in options.required if option not in values]:
            self._refuse(word, f"{word.text} needs {missing[0]}=")
        enclosed = [self._enclosed(word, depth)] if issubclass(kind, Wrapper) else []
        try:
            element = kind(*enclosed, **values)
        except OptionError as error:
            self._refuse(given.get(error.option, word), f"{word.text}: {error}")
        except Exception as error:
            self._refuse(word, f"{word.text}: {error if isinstance(error, ValueError) else cause_of(error)}")
        if name := name or next((each.name for each in enclosed if each.name), None):
            element.name = name
        return element

    def _enclosed(self, wrapper: Word, depth: int) -> Chain:
        if not self._is_next("("):
            self._refuse(wrapper, f"{wrapper.text} needs a chain in parentheses after its options")
        return self._bin(self._unread.popleft(), depth + 1)

    def _option_words(self) -> dict[str, Word]:
        given: dict[str, Word] = {}
        while self._unread and (option := self._unread[0].option):
            if option in given:
                self._refuse(self._unread[0], f"{option}= is given twice")
            given[option] = self._unread.popleft()
        return given

    def _is_named(self, options: Options, given: dict[str, Word]) -> bool:
        """Whether `name=` names the element. In `Record name=h1` it is a field, unless `h1.` is used."""
        if "name" in given and (options.takes_any or "name" in options.named):
            return given["name"].text in self._used_names
        return True

    def _name_in(self, word: Word | None) -> str | None:
        if word and not word.text.replace("-", "_").isidentifier():
            self._refuse(word, "a name begins with a letter, and holds letters, digits, _ and -")
        return word.text if word else None

    def _value(self, element: Word, options: Options, word: Word) -> Any:
        assert word.option
        if word.option not in options.named and not options.takes_any:
            hint = suggestion(word.option, [*options.named, "name"])
            self._refuse(word, f"{element.text} has no option {word.option}{hint}")
        with self._blaming(word):
            return options.read(word.option, word.text)

    def _by_name(self, members: list[_Step]) -> dict[str, Element]:
        named: dict[str, Element] = {}
        for word, element in members:
            if element and element.name:
                if element.name in named:
                    self._refuse(word, f"two elements are named {element.name}")
                named[element.name] = element
        return named

    def _join(self, chain: Chain, branch: list[_Step], named: dict[str, Element]) -> None:
        ends = [(step.word, *self._resolved(step, named)) for step in branch]
        for (word, source, port), (_, target, _) in pairwise(ends):
            with self._blaming(word):
                chain.branch(source, target, port=port)
        word, last, port = ends[-1]
        if len(branch) > 1 and port not in (None, "in"):
            self._refuse(word, f"{last.label} has no input port {port}; end the branch at {last.name}.")
        if len(branch) == 1 and branch[0].element is None:
            with self._blaming(word):
                chain.expose(last, port)

    def _resolved(self, step: _Step, named: dict[str, Element]) -> tuple[Element, str | None]:
        if step.element:
            return step.element, None
        name, _, port = step.word.text.partition(".")
        if name not in named and name in self._names:
            self._refuse(step.word, f"{name} is in another bin; name the bin itself, and link outside it")
        if name not in named:
            self._refuse(step.word, f"no element has name={name}{suggestion(name, named)}")
        return named[name], port or None

    def _is_reference(self, word: Word) -> bool:
        """Whether a word is `x.` or `x.PORT`. `module.Class` looks alike, but has a capital."""
        name, dot, port = word.text.partition(".")
        if word.option or not dot or "." in port or not f"_{name}{port}".replace("-", "_").isidentifier():
            return False
        return name in self._names or not port[:1].isupper()

    def _is_next(self, *marks: str) -> bool:
        return bool(self._unread) and self._unread[0].means(*marks)

    @contextmanager
    def _blaming(self, word: Word) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self._refuse(word, str(error))

    def _refuse(self, word: Word, message: str) -> NoReturn:
        raise ChainError(message, word, self._words) from None
