"""PyYAML's event stream, bent where YAML 1.1 and the harness's js-yaml disagree."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from dshplay.lazy import lazy_patterns

with lazy_patterns("yaml.reader", "yaml.resolver", "yaml.constructor"):
    import yaml as yaml

# js-yaml reads these as ordinary characters; PyYAML takes them for line breaks or refuses them.
_ODD = "[\x01-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\ud800-\udfff]"
_STAND_IN = 0xF0000
_ANCHOR = r"[^\s,\[\]{}\0]+"
_PLAIN = r"(?:[^ \t\r\n\0:]|:(?![ \t\r\n\0]))*"
_PLAIN_IN_FLOW = r"(?:[^ \t\r\n\0:,\[\]{}]|:(?![ \t\r\n\0,\[\]{}]))*"


def hide_odd_characters(text: str) -> tuple[str, Callable[[str], str] | None]:
    """Swap each for a private-use character, so that offsets hold. Also returns the way back."""
    unprintable = (character for character in set(text) - set("\t\r\n") if not character.isprintable())
    odd = {ord(character) for character in unprintable if re.match(_ODD, character)}
    if not odd:
        return text, None
    back = {_STAND_IN + code: code for code in odd}
    return text.translate({code: _STAND_IN + code for code in odd}), lambda value: value.translate(back)


class LenientParser(yaml.BaseLoader):
    """The pure-Python parser, plus what js-yaml allows: tabs between tokens, `?` in flow scalars, any anchor name."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.text = text + "\0"
        self.scanner: Any = self  # PyYAML's scanner methods have no type stubs

    def check_printable(self, data: str) -> None:
        # PyYAML's pattern takes 2 ms to compile, and accepts all that Python calls printable.
        if not data.replace("\n", "").isprintable():
            super().check_printable(data)

    def _at_line_start(self) -> bool:
        return not self.text[self.index - self.column : self.index].strip(" \t")

    def scan_to_next_token(self) -> None:
        scan = yaml.scanner.Scanner.scan_to_next_token
        scan(self)
        while self.text[self.index] == "\t":
            rest = self.text[self.index : self.index + 1024].lstrip(" \t")
            is_indent = not self.flow_level and self._at_line_start() and rest[:1] not in "#\r\n\0"
            if is_indent and not (self.indent < 0 and rest[0] == "["):
                return
            self.scanner.forward()
            scan(self)

    def scan_anchor(self, token_class: Any) -> Any:
        start = self.scanner.get_mark()
        name = re.compile(_ANCHOR).match(self.text, self.index + 1)
        if not name:
            raise yaml.scanner.ScannerError(None, None, "expected the name of an anchor", start)
        self.scanner.forward(len(name[0]) + 1)
        return token_class(name[0], start, self.scanner.get_mark())

    def scan_plain(self) -> Any:
        scanner = self.scanner
        word = re.compile(_PLAIN_IN_FLOW if self.flow_level else _PLAIN)
        start = end = scanner.get_mark()
        chunks: list[str] = []
        gap: list[str] | None = []
        while self.text[self.index] != "#" and (found := word.match(self.text, self.index)) and found[0]:
            self.allow_simple_key = False
            chunks += [*(gap or ()), found[0]]
            scanner.forward(len(found[0]))
            end = scanner.get_mark()
            while self.text[self.index] in " \t":
                scanner.forward()
            gap = [self.text[end.index : self.index]]
            if self.text[self.index] in "\r\n":
                gap = scanner.scan_plain_spaces(self.indent + 1, start)
                if not gap or (not self.flow_level and self.column <= self.indent):
                    break
        return yaml.ScalarToken("".join(chunks), True, start, end)


# libyaml is ten times faster, but hosts may lack it and it refuses some of what js-yaml takes.
PARSERS: tuple[Any, ...] = (yaml.CBaseLoader, LenientParser) if yaml.__with_libyaml__ else (LenientParser,)
