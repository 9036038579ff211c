"""The home's `.env`, as Node's `util.parseEnv` reads it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dshplay.errors import Problem

_PROXIES = frozenset({"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"})
# They decide how a process starts, so the harness takes them from its launcher alone.
_LAUNCHER_ONLY = (
    r"(?:DSH|XDG|DYLD|BASH_FUNC)_.*|PATH|HOME|USERPROFILE|SHELL|(?:BASH_)?ENV|(?:SHELL|BASH)OPTS"
    r"|NODE_(?:OPTIONS|PATH|EXTRA_CA_CERTS|TLS_REJECT_UNAUTHORIZED)|LD_(?:PRELOAD|LIBRARY_PATH|AUDIT)"
    r"|(?:PERL5|RUBY)(?:OPT|LIB)|PYTHON(?:STARTUP|PATH|HOME)|(?:JAVA_TOOL|_JAVA|JDK_JAVA)_OPTIONS"
    r"|GIT_(?:SSH|SSH_COMMAND|EXTERNAL_DIFF|PAGER|EDITOR|ASKPASS|CONFIG_(?:GLOBAL|SYSTEM|COUNT))|SSH_ASKPASS"
    r"|EDITOR|VISUAL|PAGER|BROWSER|DEEPSEEK_(?:SEARCH_)?BASE_URL|SSL_CERT_(?:FILE|DIR)|(?:REQUESTS|CURL)_CA_BUNDLE"
)
# Later releases let the home's file set these. `Release.allowed_in_env` says which.
ALLOWED_BY_SOME = ("DEEPSEEK_BASE_URL", "DEEPSEEK_SEARCH_BASE_URL")
_ASSIGNMENT = (
    r"""(?m)^[ \t]*(?:export[ ]+)?(?P<name>[^\s=#][^=\n]*?)[ \t]*=[ \t]*"""
    r"""(?P<value>"[^"]*"|'[^']*'|`[^`]*`|["'`][^\r\n]*|[^#\r\n]*?(?=[ \t]*(?:#|\r?$)))[^\n]*\n?"""
)


class Assignment(NamedTuple):
    name: str
    value: str
    match: re.Match[str]


def is_launcher_setting(name: str) -> bool:
    return name.upper() in _PROXIES or stops_boot(name)


def stops_boot(name: str) -> bool:
    return re.fullmatch(_LAUNCHER_ONLY, name.upper()) is not None


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise Problem(f"'{name}' is not a variable name", "use letters, digits and underscores, such as MY_API_KEY")


def assignments(text: str) -> Iterator[Assignment]:
    for match in re.finditer(_ASSIGNMENT, text) if text else ():
        value = match["value"].replace("\r", "")
        if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'`":
            value = value[1:-1].replace("\\n", "\n") if value[0] == '"' else value[1:-1]
        yield Assignment(match["name"], value, match)


def values(text: str) -> dict[str, str]:
    return {each.name: each.value for each in assignments(text)}


def quote(value: str) -> str:
    if re.fullmatch(r"[\w@%+=:,./-]*", value, re.ASCII):
        return value
    # The format has no escapes, so a value needs a kind of quote that it does not hold.
    for mark in "'`\"":
        if mark not in value and not re.search(r"[\r\0]" + (r"|\\n" if mark == '"' else ""), value):
            return mark + value + mark
    message = "`.env` cannot hold this value: it has a carriage return, or all three kinds of quote"
    raise Problem(message, "use dsh_credential, or `env` of dsh_service")


def with_value(text: str, name: str, value: str | None, newline: str) -> str:
    """Set one entry, or remove it with None. All other text stays."""
    found = [each for each in assignments(text) if each.name == name]
    if value is None:
        for each in reversed(found):
            text = text[: each.match.start()] + text[each.match.end() :]
        return text
    if not found:
        return text + (newline if text and not text.endswith("\n") else "") + f"{name}={quote(value)}{newline}"
    if found[-1].value == value:
        return text
    start, end = found[-1].match.span("value")
    return text[:start] + quote(value) + text[end:]
