"""The facts that take more than one call to find out."""

from __future__ import annotations

import os
import platform
import time
from contextlib import suppress
from datetime import datetime, timezone
from functools import cache

_NAMES = {
    "almalinux": "AlmaLinux",
    "amzn": "Amazon",
    "arch": "Archlinux",
    "centos": "CentOS",
    "nixos": "NixOS",
    "ol": "OracleLinux",
    "opensuse-leap": "openSUSE Leap",
    "rhel": "RedHat",
    "sles": "SLES",
}
_FAMILIES = {"debian": "Debian", "ubuntu": "Debian", "rhel": "RedHat", "fedora": "RedHat", "suse": "Suse"}


@cache
def distribution() -> dict[str, str]:
    name = family = platform.system()
    version, release = platform.version(), platform.release()
    if name == "Darwin":
        name, version = "MacOSX", platform.mac_ver()[0]
    with suppress(OSError):
        about = platform.freedesktop_os_release()
        name = _NAMES.get(about["ID"], about["ID"].capitalize())
        kin = [about["ID"], *about.get("ID_LIKE", "").split()]
        family = next((_FAMILIES[each] for each in kin if each in _FAMILIES), "Archlinux" if "arch" in kin else name)
        version, release = about.get("VERSION_ID", "NA"), about.get("VERSION_CODENAME", "NA")
        if name == "Debian":
            with open("/etc/debian_version") as file:
                version = point if (point := file.read().strip())[:1].isdigit() else version
    return {
        "os_family": family,
        "distribution": name,
        "distribution_version": version,
        "distribution_major_version": version.partition(".")[0],
        "distribution_release": release,
    }


@cache
def date_time() -> dict[str, str]:
    now = datetime.now().astimezone()
    forms = {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M", "second": "%S", "tz": "%Z"}
    forms |= {"date": "%Y-%m-%d", "time": "%H:%M:%S", "weekday": "%A", "iso8601_basic_short": "%Y%m%dT%H%M%S"}
    forms |= {"iso8601_basic": "%Y%m%dT%H%M%S%f", "tz_offset": "%z", "weekday_number": "%w", "weeknumber": "%W"}
    universal, epoch = now.astimezone(timezone.utc), str(int(now.timestamp()))
    return {name: now.strftime(form) for name, form in forms.items()} | {
        "iso8601": universal.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "iso8601_micro": universal.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        "epoch": epoch,
        "epoch_int": epoch,
        "tz_dst": time.tzname[1],
    }


def user_shell() -> str | None:
    with suppress(ImportError, KeyError):
        import pwd  # not on Windows

        return pwd.getpwuid(os.getuid()).pw_shell
    return None


def memory() -> int | None:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20 if hasattr(os, "sysconf") else None
