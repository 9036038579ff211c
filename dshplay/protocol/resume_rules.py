"""The rules for draining and resuming, which are the arguments of `dsh_resume_rules`."""

from __future__ import annotations

from typing import Literal

from dshplay.language.arguments import Arguments, BadArgument, Duration, arg


class AutoContinue(Arguments):
    limit: int = arg("How many times in a row.", default=3)
    cooldown: Duration = arg("The pause before each.", default=Duration(5))
    message: str = arg(
        "What the model is told.", default="Your answer reached the output limit. Go on from where it stopped."
    )


class ResumeRules(Arguments):
    sessions: Literal["interrupted", "none"] = arg(
        "Which sessions are continued. With `none`, queues are kept but nothing is woken.", default="interrupted"
    )
    message: str = arg(
        "What an interrupted session is told.",
        default="The harness was restarted during your turn. Go on from where you were, and do not redo what is done.",
    )
    goals: Literal["armed", "active", "none"] = arg(
        "`armed` re-arms the goals that were armed. `active` also re-arms any active goal when its session is loaded.",
        default="armed",
    )
    exclude: list[str] = arg("Patterns for the ids or working directories of sessions to leave alone.", default=[])
    max_age: Duration = arg("Older turns, prompts and missions are held for `dshplay resume`.", default=Duration(1800))
    goal_max_age: Duration | None = arg("The same for goals; no limit by default.", default=None)
    max_resumes: int = arg("How often a session is resumed after crashes without completing a step.", default=3)
    retries: int = arg("How often a failed delivery is tried again.", default=5)
    retry_interval: Duration = arg("The pause between those tries.", default=Duration(3))
    drain_timeout: Duration = arg("How long running work may take to reach a pause.", default=Duration(300))
    on_timeout: Literal["abort", "force", "later"] = arg(
        "`abort` fails; `force` cuts the work off; `later` has the keeper apply the change when that work has ended.",
        default="abort",
    )
    on_crash_loop: Literal["undo", "keep"] = arg(
        "`undo` rolls a change back if the harness crashes three times soon after it; `keep` leaves it.", default="undo"
    )
    ignore_jobs: list[str] = arg("Patterns for background jobs and commands in terminals that never end.", default=[])
    auto_continue: bool | AutoContinue = arg("Continue an answer that reached the output limit.", default=False)
    self_restart: bool = arg("Give agents the tool `dsh_restart_session`.", default=False)
    restart_on_plugin_change: bool = arg(
        "Restart when a plugin is updated or re-activated outside dshplay.", default=False
    )

    def check(self) -> None:
        counts = {
            "max_resumes": self.max_resumes,
            "retries": self.retries,
            "auto_continue": self.continuation.limit if self.continuation else 0,
        }
        for name, count in counts.items():
            if count < 0:
                raise BadArgument(name, f"{name} cannot be negative", "use 0 or more")
        if not self.message.strip():
            raise BadArgument("message", "`message` is empty", "leave it out for the default")

    @property
    def continuation(self) -> AutoContinue | None:
        return AutoContinue() if self.auto_continue is True else self.auto_continue or None
