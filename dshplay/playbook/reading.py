"""YAML for playbooks, inventories and variables: the harness's scalars, plus merge keys and Ansible's tags."""

from pathlib import Path
from typing import Any

from dshplay.errors import Position, Problem, did_you_mean
from dshplay.harness.syntax.document import Document, Node
from dshplay.harness.syntax.source import Source
from dshplay.harness.syntax.values import JS_KEY, Js
from dshplay.language.arguments import BOOLEANS, SpelledFloat, SpelledInt
from dshplay.language.values import Expr, Expression, Templated, Word
from dshplay.playbook.files import read_text_file
from dshplay.secrets import Secrets
from dshplay.secrets.names import Hint
from dshplay.system import programs

Pairs = dict[str, tuple[Node, Node]]
UNOPENED_VAULT = "unopened-vault"


def nodes_of(pairs: Pairs) -> dict[str, Node]:
    """A mapping's values, without the nodes of its keys."""
    return {name: item for name, (_, item) in pairs.items()}


def text_value(text: str, position: Position) -> Any:
    return Expr(text, position) if "{{" in text or "{%" in text else text


class File(Document):
    """`rule` is the finding that a wrong shape in this file becomes."""

    extra_tags = ("!unsafe", "!vault")

    def __init__(self, source: Source, reader: Reader, rule: str) -> None:
        if problem := source.undecodable():
            raise problem
        super().__init__(source)
        self.reader = reader
        self.rule = rule

    def problem(self, node: Node | None, message: str, fix: str = "") -> Problem:
        return Problem(message, fix, self.position(node), self.rule)

    def pairs(self, node: Node | None, what: str) -> Pairs:
        """A mapping's entries, with `<<` merged. Nothing at all counts as empty."""
        if node is None or node.value is None:
            return {}
        if not isinstance(node.value, dict | Js) or (isinstance(node.value, Js) and not node.keys):
            raise self.problem(node, f"{what} must be a mapping", "write it as `key: value` lines")
        own = node.pairs()
        if "<<" not in own or own["<<"][0].style:
            return own
        merged = own.pop("<<")[1]
        inherited: Pairs = {}
        for each in merged.items if isinstance(merged.value, list) else [merged]:
            inherited |= {name: pair for name, pair in self.pairs(each, "`<<`").items() if name not in inherited}
        return inherited | own

    def items(self, node: Node | None, what: str) -> list[Node]:
        if node is not None and node.value is not None and not isinstance(node.value, list):
            raise self.problem(node, f"{what} must be a list", "start each item with `- `")
        return node.items if node else []

    def one_or_more(self, node: Node | None) -> list[Node]:
        return [] if node is None or node.value is None else node.items if isinstance(node.value, list) else [node]

    def word(self, node: Node, what: str) -> str:
        if node.value is None or isinstance(node.value, dict | list | Js):
            raise self.problem(node, f"{what} must be text", "if it starts with {{, put it in quotes")
        return node.text

    def variable_name(self, node: Node, what: str) -> str:
        if not (name := self.word(node, what)).isidentifier():
            raise self.problem(node, f"'{name}' cannot be the name of a variable", "use letters, digits and _")
        return name

    def refuse_unknown(self, pairs: Pairs, known: tuple[str, ...], what: str) -> None:
        for name, (key, _) in pairs.items():
            if name not in known:
                raise self.problem(
                    key, f"'{name}' is not a key of {what}", did_you_mean(name, known, f"it takes {', '.join(known)}")
                )

    def condition(self, node: Node) -> Expr | bool:
        text = self.word(node, "a condition")
        return BOOLEANS[text.lower()] if text.lower() in BOOLEANS else Expr(text, self.position(node), "condition")

    def expressions(self, node: Node, wrap: type[Expression]) -> Expr | Templated:
        if isinstance(node.value, list):
            return Templated([self.expressions(item, wrap) for item in node.items])
        return Expr(self.word(node, "an expression"), self.position(node), "condition", wrap)

    def variables(self, node: Node | None, what: str = "`vars`") -> dict[str, Any]:
        pairs = self.pairs(node, what)
        for name, (key, _) in pairs.items():
            self.variable_name(key, "a variable's name")
            if name != name.lower() and name.lower().startswith(("dsh_", "ansible_")) and not name.isupper():
                raise self.problem(key, f"the names of variables are case-sensitive: '{name}'", f"write {name.lower()}")
        return {name: self.data(item) for name, (_, item) in pairs.items()}

    def data(self, node: Node, code: bool = False, unsafe: bool = False) -> Any:
        """A value, with its expressions marked. Only where `code` is set does `{__jsExpr: ...}` stand for `!!js`."""
        value, unsafe = node.value, unsafe or node.tag == "!unsafe"
        if node.tag == "!vault":
            return self.reader.decrypt(node.text.encode(), self.position(node)).decode()
        if isinstance(value, Js):
            return value if code or not node.keys else {JS_KEY: value.source}
        if isinstance(value, str):
            if value in Word.MEANINGS and not (node.style or node.tag):
                return Word(value)
            return value if unsafe or "{" not in value else text_value(value, self.position(node))
        if isinstance(value, list | dict):
            tree = self._tree(node, code, unsafe)
            parts = (*tree, *tree.values()) if isinstance(tree, dict) else tree
            return Templated(tree) if any(isinstance(part, Expr | Templated) for part in parts) else tree
        if type(value) in (int, float) and str(value) != node.text:
            spelled = SpelledInt(value) if isinstance(value, int) else SpelledFloat(value)
            spelled.text = node.text
            return spelled
        return value

    def _tree(self, node: Node, code: bool, unsafe: bool) -> Any:
        if isinstance(node.value, list):
            return [self.data(item, code, unsafe) for item in node.items]
        tree = {}
        for name, (key, item) in self.pairs(node, "this").items():
            if isinstance(key.value, dict | list | Js):
                raise self.problem(node, "a value that starts with {{ must be quoted", 'write it as "{{ ... }}"')
            is_kept = name not in Word.MEANINGS if isinstance(key.value, str) else type(key.value) is int and not code
            tree[self.data(key, True, unsafe) if is_kept else name] = self.data(item, code, unsafe)
        return tree


class Reader:
    """Reads each file once. `offline` is for `validate` and `render`, which need no secret and run nothing."""

    def __init__(self, offline: bool = False) -> None:
        self.offline = offline
        self.secrets = Secrets()
        self.unchecked: list[Problem] = []
        self.unchecked_vaults = False
        self.files: dict[Path, File] = {}
        self._variables: dict[Path, dict[str, Any]] = {}

    def skip(self, what: str, position: Position | None, fix: str = "", rule: str = "unchecked") -> None:
        self.unchecked.append(Problem(what, fix, position, rule))

    def file(self, path: Path, rule: str = "bad-playbook") -> File:
        if path not in self.files:
            content = read_text_file(path)
            is_vault = content.startswith(b"$ANSIBLE_VAULT;")
            if is_vault:
                content = self.decrypt(content, Position(str(path)), placeholder=b"")
            self.files[path] = File(Source(str(path), content, private=is_vault), self, rule)
            if is_vault:
                self.secrets.add_named(self.files[path].value, Hint.CONCEALED)
        return self.files[path]

    def variables(self, path: Path, rule: str = "bad-playbook") -> dict[str, Any]:
        if path not in self._variables:
            file = self.file(path, rule)
            self._variables[path] = file.variables(file.root, "a file of variables")
        return self._variables[path]

    def decrypt(self, content: bytes, position: Position, placeholder: bytes = b"placeholder") -> bytes:
        if self.offline:
            if not placeholder:
                self.unchecked_vaults = True
                self.skip("this Ansible vault was not opened", position, "`apply` opens it", UNOPENED_VAULT)
            return placeholder
        if not programs.which("ansible-vault"):
            fix = "install ansible-core, and set ANSIBLE_VAULT_PASSWORD_FILE"
            raise Problem("this is an Ansible vault, and ansible-vault is not installed", fix, position, "bad-playbook")
        finished = programs.run(["ansible-vault", "decrypt", "--output", "-"], stdin=content.decode(), timeout=120)
        if finished.rc:
            fix = "set ANSIBLE_VAULT_PASSWORD_FILE"
            raise Problem(
                f"ansible-vault could not open this: {finished.stderr.strip()[-200:]}", fix, position, "bad-playbook"
            )
        if placeholder:
            self.secrets.add_named(finished.stdout, Hint.CONCEALED)
        return finished.stdout.encode()
