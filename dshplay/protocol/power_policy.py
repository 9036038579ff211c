"""What a user can ask of the power policy. dsh_power_policy is this declaration."""

from __future__ import annotations

from typing import Literal

from dshplay.language.arguments import Arguments, BadArgument, Duration, arg

PowerAction = Literal["shutdown", "sleep", "reboot"]
ACTIONS = ("shutdown", "sleep", "reboot")
LONGEST_GRACE = 3600


def check_grace(grace: float | None) -> None:
    if grace is not None and not 0 <= grace <= LONGEST_GRACE:
        raise BadArgument("grace", "the grace can be at most 1h", "shorten it")


class Schedule(Arguments):
    action: PowerAction = arg("What to do.")
    cron: str = arg("Five fields, as in crontab.")
    timezone: str | None = arg("An IANA name; the host's zone by default.", default=None)
    jitter: Duration = arg("Each host is late by a fixed part of this.", default=Duration(0))
    wait_up_to: Duration = arg("How long to wait for the work to finish.", default=Duration(3600))
    when_busy: Literal["skip", "drain"] = arg(
        "After that: skip this time, or drain, act and resume afterwards.", default="skip"
    )

    def check(self) -> None:
        from dshplay.protocol.cron import check_cron  # start-up cost: few plays have a schedule

        check_cron(self.cron, self.timezone)

    def delay(self, host: str) -> float:
        """This host's fixed part of the jitter."""
        import hashlib  # start-up cost

        share = int.from_bytes(hashlib.sha256(f"{host} {self.cron}".encode()).digest()[:4], "big") / 2**32
        return round(share * self.jitter)

    def next_due(self, host: str, after: float) -> float:
        from dshplay.protocol.cron import next_time  # start-up cost

        late = self.delay(host)
        return next_time(self.cron, self.timezone, after - late) + late


class PowerPolicy(Arguments):
    default_action: PowerAction = arg("What an arm does unless it says otherwise.", default="shutdown")
    grace: Duration = arg("How long everything must stay finished before the action; at most 1h.", default=Duration(45))
    only_on_success: bool = arg("Disarm when the task ends in an error, is cancelled or is cut short.", default=False)
    keep_awake: bool = arg("Block idle sleep while there is work.", default=False)
    schedules: list[Schedule] = arg("Actions at set times.", default=[])
    agent_tool: Literal["none", "arm", "execute"] = arg(
        "Give agents `power_after_task`: to arm and cancel, or also to act at once.", default="none"
    )
    commands: dict[str, list[str]] = arg(
        "For an action, the argument list to run in place of the system's.", default={}
    )

    def check(self) -> None:
        check_grace(self.grace)
        for action, argv in self.commands.items():
            if action not in ACTIONS or not argv:
                raise BadArgument(
                    "commands", f"'{action}' is no action, or has no command", f"give a list for {', '.join(ACTIONS)}"
                )
