"""When a schedule is next due. Pure functions of the schedule and the clock."""

from __future__ import annotations

import hashlib
import zoneinfo
from datetime import datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from dshplay.language.arguments import BadArgument
from dshplay.store import runtime
from dshplay.system.native import WINDOWS

if TYPE_CHECKING:
    from dshplay.protocol.power_policy import Schedule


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


def check_schedule(schedule: Schedule) -> None:
    try:
        zone = _zone(schedule.timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadArgument(
            "timezone", f"there is no time zone '{schedule.timezone}'", "write one such as Asia/Shanghai"
        ) from None
    try:
        if len(schedule.cron.split()) != 5:
            raise CronSimError("it needs five fields")
        next(CronSim(schedule.cron, datetime.now(zone)))
    except (CronSimError, StopIteration) as error:
        raise BadArgument(
            "cron", f"'{schedule.cron}' is not a usable cron line: {error}", "write one such as '0 4 * * sun'"
        ) from None


def delay(schedule: Schedule, host: str) -> float:
    share = int.from_bytes(hashlib.sha256(f"{host} {schedule.cron}".encode()).digest()[:4], "big") / 2**32
    return round(share * schedule.jitter)


def next_due(schedule: Schedule, host: str, after: float) -> float:
    """As in Debian's cron, a time that daylight saving skips comes right after the gap, and a repeated one once."""
    late = delay(schedule, host)
    times = CronSim(schedule.cron, datetime.fromtimestamp(after - late, _zone(schedule.timezone)))
    return next(due for each in times if (due := each.timestamp() + late) > after)
