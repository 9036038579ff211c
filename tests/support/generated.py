"""Seeded patch files in the many ways that people lay them out, and edits to them."""

import json
from copy import deepcopy

from dshplay.harness.syntax.values import Js

AWKWARD = [
    *[
        "on",
        "off",
        "yes",
        "no",
        "Yes",
        "NO",
        "y",
        "n",
        "~",
        "null",
        "Null",
        "true",
        "TRUE",
        "010",
        "08",
        "0o10",
        "0x1F",
        "0b11",
        "1e3",
        "1.0e3",
        "1_000",
        "12:30",
        "1:30:00",
        "-.5",
        "+.5",
        ".5",
        "5.",
    ],
    *[
        "2026-01-02",
        "1e400",
        "123e4567",
        "=",
        "<<",
        ".inf",
        "-.inf",
        ".nan",
        "+12",
        "-",
        "--",
        "---",
        "...",
        "?",
        ":",
        ",",
        "[",
        "]",
        "{",
        "}",
        "#",
        "&",
        "*",
        "!",
        "|",
        ">",
        "'",
        '"',
        "%",
        "@",
        "`",
        "a:b",
        "a?",
        "\\",
    ],
    "",
    " ",
    " a",
    "a ",
    "a: b",
    "a #b",
    "- a",
    "? a",
    "@scope/x",
    "C:\\Users",
    "it's",
    "{{cwd}}",
    "${HOME}",
    "!!js x",
    "a\nb",
    "a\nb\n",
    "a\n\n",
    "\na",
    " a\nb",
    "a\n  b\n# c\n",
    "a\n \nb",
    "a\r\nb",
    "\t",
    "a\tb",
    "中文",
    "😀",
    "\x85",
    "\u2028",
    "\ufeff",
    "\x00",
    "\x7f",
    "\xa0",
    "[a, b]",
    "x" * 300,
]
SCALARS = [
    *AWKWARD,
    None,
    True,
    False,
    0,
    1,
    -7,
    1.5,
    1e21,
    1e-7,
    2**53,
    float("inf"),
    Js("a ? b : c"),
    Js("!x"),
    Js("f('a', 1)"),
    Js("a\nb"),
]
SPELLINGS = [
    *[
        "on",
        "no",
        "~",
        "null",
        "True",
        "010",
        "08",
        "0o10",
        "-0x1F",
        "1e3",
        "1_000",
        "12:30",
        "-.5",
        ".5",
        "5.",
        "2026-01-02",
        "1e400",
        "=",
        "<<",
        ".inf",
        "9007199254740993",
        "a:b",
        "中文",
    ],
    "'it''s'",
    '"a\\tb\\u00e9\\/"',
    '"\\ud83d\\ude00"',
    "!!js process.env.X",
    "!!js 'a ? b : c'",
    "!!str 5",
    "a b",
    "a?b",
    "''",
    "http://h/p?q=1",
    "a\x85b",
    "[]",
    "{}",
    "[a, 1]",
    "{k: v}",
    "{__jsExpr: x}",
    "[a, ]",
]
BLOCKS = ["|", "|-", "|+", ">", ">-", "!!js >-"]
IDS = ["a", "b", "c", "g", "h"]


def value(random, depth=0):
    roll = random.random()
    if depth > 2 or roll < 0.6:
        return random.choice(SCALARS)
    if roll < 0.8:
        return [value(random, depth + 1) for _ in range(random.randrange(3))]
    return {
        random.choice([*"pqr", random.choice(AWKWARD)]): value(random, depth + 1) for _ in range(random.randrange(3))
    }


def edited(random, patches):
    """A copy with a few values set, added or removed anywhere under a `config`, or whole patches added or removed."""
    patches = deepcopy(patches)
    for _ in range(random.randint(1, 3)):
        holders = []
        for patch in patches:
            for row in patch.get("insert") or [patch]:
                _collect(row.get("config") if not row.get("group") else None, holders)
        roll = random.random()
        if roll < 0.15 or not patches:
            patches.insert(random.randint(0, len(patches)), {"id": "new", "config": value(random)})
        elif roll < 0.3:
            patches.pop(random.randrange(len(patches)))
        elif roll < 0.45 or not holders:
            patch = random.choice(patches)
            key = random.choice(["config", "disabled", "id"])
            patch.pop(key, None) if random.random() < 0.4 else patch.update({key: value(random)})
        else:
            holder = random.choice(holders)
            key = random.choice([*(holder if isinstance(holder, dict) else range(len(holder))), None])
            if key is None:
                holder.update(added=value(random)) if isinstance(holder, dict) else holder.insert(
                    random.randint(0, len(holder)), value(random)
                )
            elif random.random() < 0.4:
                del holder[key]
            else:
                holder[key] = value(random)
    return patches


def _collect(data, holders):
    if isinstance(data, dict | list):
        holders.append(data)
        for item in data.values() if isinstance(data, dict) else data:
            _collect(item, holders)


class _Raw(str):
    pass


class _Layout:
    def __init__(self, random):
        self.random, self.step, self.anchors = random, random.choice([2, 2, 4]), 0

    def chance(self, odds):
        return self.random.random() < odds

    def config(self, depth=0):
        if depth > 1 or (depth and self.chance(0.6)):
            return _Raw(self.random.choice(SPELLINGS))
        if depth and self.chance(0.4):
            return [self.config(depth + 1) for _ in range(self.random.randint(1, 3))]
        return {
            key: self.config(depth + 1)
            for key in self.random.sample([*"pqrs", "010", "'x y'"], self.random.randint(1, 3))
        }

    def row(self, depth=0):
        row = {"id": _Raw(self.random.choice(IDS)), "name": _Raw(self.random.choice(["one", "two"]))}
        if depth < 2 and self.chance(0.3):
            return row | {
                "group": _Raw("true"),
                "config": [self.row(depth + 1) for _ in range(self.random.randint(1, 2))],
            }
        return row | ({"config": _Config(self.config())} if self.chance(0.7) else {})

    def patch(self):
        if self.chance(0.4):
            return ({"id": _Raw(self.random.choice(IDS))} if self.chance(0.3) else {}) | {
                "insert": [self.row() for _ in range(self.random.randint(1, 2))]
            }
        pairs = [("id", _Raw(self.random.choice(IDS))), ("config", _Config(self.config()))]
        pairs += [("disabled", _Raw("true"))] * self.chance(0.3) + [("name", _Raw("one"))] * self.chance(0.2)
        return dict(self.random.sample(pairs, len(pairs)))

    def flow(self, data, column):
        if isinstance(data, _Raw):
            return data
        parts = (
            [f"{key}: {self.flow(item, column)}" for key, item in data.items()]
            if isinstance(data, dict)
            else [self.flow(item, column) for item in data]
        )
        gap = self.random.choice(["", " ", "\n" + " " * (column + 2), " # note\n" + " " * (column + 2)])
        opening, closing = "{}" if isinstance(data, dict) else "[]"
        return opening + gap + ("," + (gap or " ")).join(parts) + "," * self.chance(0.2) + gap + closing

    def after_mark(self, data, column, in_config, is_item):
        """What follows `key:` or `-`."""
        comment = " # why" * self.chance(0.2)
        in_config = in_config or isinstance(data, _Config)
        if in_config and self.anchors and self.chance(0.15):
            return f" *a{self.random.randrange(self.anchors)}{comment}\n"
        anchored = in_config and self.chance(0.15)
        inner = column + (2 if is_item else self.step)
        if isinstance(data, _Raw) and in_config and self.chance(0.2):
            text = (
                f" {self.random.choice(BLOCKS)}{comment}\n{' ' * inner}one\n{' ' * inner}# two\n"
                + "\n" * self.chance(0.4)
            )
        elif isinstance(data, _Raw) and in_config and not is_item and self.chance(0.05):
            text = f"{comment}\n"
        elif isinstance(data, _Raw) or self.chance(0.2):
            text = f" {self.flow(data, column)}{comment}\n"
        elif is_item and not anchored and self.chance(0.9):
            text = " " + self.block(data, inner, in_config, first=True).lstrip(" ")
        else:
            inner = column if isinstance(data, list) and not is_item and self.chance(0.3) else inner
            text = f"{comment}\n{self.block(data, inner, in_config)}"
        self.anchors += anchored
        return f" &a{self.anchors - 1}" * anchored + text

    def block(self, data, column, in_config=False, first=False):
        text = ""
        for mark, item in (
            [(f"{key}:", item) for key, item in data.items()]
            if isinstance(data, dict)
            else [("-", item) for item in data]
        ):
            if (text or not first) and self.chance(0.25):
                text += self.random.choice(["\n", " " * column + "# note\n", "# left\n"])
            text += " " * column + mark + self.after_mark(item, column, in_config, mark == "-")
        return text


class _Config(dict):
    pass


def patch_file(random):
    layout = _Layout(random)
    patches = [layout.patch() for _ in range(random.randrange(5))]
    if layout.chance(0.12):
        rows = [{"id": name, "config": {"p": [1, "😀"], "q": {}}} for name in IDS[: len(patches)]]
        text = json.dumps(rows, indent=random.choice([None, 2, "\t"])) + "\n"
    elif not patches:
        text = random.choice(["[]\n", "[] # none\n", "[ ]\n", "  []\n", "[\n]\n"])
    else:
        text = layout.flow(patches, 0) + "\n" if layout.chance(0.1) else layout.block(patches, random.choice([0, 0, 2]))
    text = (
        random.choice(["", "", "# top\n", "---\n", "\ufeff", "\ufeff# top\n\n"])
        + text
        + random.choice(["", "", "# end\n", "\n", "...\n"])
    )
    text = text.removesuffix("\n") if layout.chance(0.2) else text
    return (text.replace("\n", "\r\n") if layout.chance(0.25) else text).encode()


def damaged(random, content):
    """With one of the slips that a hand edit makes."""
    lines = [line.decode() for line in content.splitlines(keepends=True)]
    index = random.randrange(len(lines))
    line = lines[index]
    slips = [
        "",
        line * 2,
        " " + line,
        line.removeprefix(" "),
        line if line.startswith("---") else "\t" + line,
        line.replace(": ", ":", 1),
        line.replace(": ", ":\t", 1),
        line.replace(": ", ": @", 1),
        line.replace(": ", ": !js ", 1),
        line.replace("- ", "", 1),
        "[]\n" + line,
        line + "---\n",
        "-\n" + line if line.startswith("- ") else line,
        "\ufeff" + line,
        line.replace(": ", ': "C:\\Users" #', 1),
        line.replace(": ", ": !!binary ", 1),
    ]
    return "".join([*lines[:index], random.choice(slips), *lines[index + 1 :]]).encode()
