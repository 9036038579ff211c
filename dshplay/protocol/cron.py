"""Reading cron lines. Pure functions of the line, the time zone and the clock."""

from __future__ import annotations

import zoneinfo
from datetime import datetime, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from dshplay.language.arguments import BadArgument
from dshplay.store import runtime
from dshplay.system.native import WINDOWS


def _zone(name: str | None) -> tzinfo | None:
    if name:
        if WINDOWS:
            zoneinfo.reset_tzpath([runtime.time_zones()])
        return ZoneInfo(name)
    local = Path("/etc/localtime")
    if not local.exists():
        return None  # times without a zone follow the system's rules
    with local.open("rb") as file:
        return ZoneInfo.from_file(file)


def check_cron(cron: str, timezone: str | None) -> None:
    try:
        zone = _zone(timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadArgument(
            "timezone", f"there is no time zone '{timezone}'", "write one such as Asia/Shanghai"
        ) from None
    try:
        if len(cron.split()) != 5:
            raise CronSimError("it needs five fields")
        next(CronSim(cron, datetime.now(zone)))
    except (CronSimError, StopIteration) as error:
        raise BadArgument(
            "cron", f"'{cron}' is not a usable cron line: {error}", "write one such as '0 4 * * sun'"
        ) from None


def next_time(cron: str, timezone: str | None, after: float) -> float:
    """The line's first time after `after`.

    As in Debian's cron, a time that daylight saving skips comes right after the gap, and a repeated one once.
    """
    times = CronSim(cron, datetime.fromtimestamp(after, _zone(timezone)))
    return next(due for each in times if (due := each.timestamp()) > after)
