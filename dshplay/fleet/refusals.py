"""Why ssh did not get in, going by what it said, and what to do about it."""

import re
import shlex

from dshplay.fleet.openssh import Route

# The other end went away before its greeting, which is how sshd sheds load past MaxStartups.
_DROPPED = r"(?:kex|ssh)_exchange_identification|banner exchange: Connection to|Connection (?:closed|reset) by"
# When a jump host or a proxy fails, the outer client reports a drop as well.
_DEFINITE = (
    r"Permission denied|Host key verification failed|Too many authentication failures|Unable to negotiate"
    r"|open failed|Could not resolve|Connection refused|timed out|No route to host|not found|No such file"
)


def is_dropped(said: str) -> bool:
    """Whether the connection was dropped with no reason given, so that another try may get in."""
    return bool(re.search(_DROPPED, said)) and not re.search(_DEFINITE, said)


def explain(route: Route, said: str) -> str:
    if "Host key verification failed" in said:
        return _about_host_key(route, said)
    lines = said.splitlines()[-6:] or ["ssh ended without saying why"]
    if "Permission denied" in said:
        lines.append("dshplay asks for no password or passphrase. Load your key with ssh-add, or name it in the config")
    elif is_dropped(said):
        lines.append("it was dropped each time. If its sshd or a jump host's is busy, lower --forks")
    return "\n  ".join(lines)


def _address(route: Route) -> str:
    return f"{route.setting('hostname')} port {route.setting('port')}"


def _about_host_key(route: Route, said: str) -> str:
    key = f"the host key of {_address(route)}"
    if route.is_proxied and re.search(_DROPPED, said):
        jumps = " or ".join(map(_address, route.jumps()))
        key = f"the host key of the jump host {jumps or 'in its ProxyCommand'}"
    connect = shlex.join([route.program, *route.options, route.destination])
    if re.search("REVOKED HOST KEY|revoked by file", said):
        return f"{key} is revoked. The host needs a new key"
    if "revoked keys file" in said:
        return f"{key} cannot be checked, since the RevokedHostKeys file cannot be read"
    if changed := re.search(r"Host key for (\S+) has changed", said):
        file = re.search(r"Offending \S+ key in (.+):\d+", said)
        forget = shlex.join(["ssh-keygen", *(["-f", file[1]] if file else []), "-R", changed[1]])
        return f"{key} has changed. If that is expected, run: {forget}, then {connect}"
    if invalid := re.search("Certificate invalid: .*", said):
        return f"{key} is not trusted. {invalid[0]}"
    if "requested strict checking" in said:
        return f"{key} is not known. Check the key, then add it to known_hosts: your config lets ssh add none"
    return f"{key} is not known. Check the key, then trust it by connecting once: {connect}"
