"""Who may ask for a restart, and how requests merge."""

from __future__ import annotations

import hashlib
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from dshplay.errors import Problem
from dshplay.harness.layout import LOCKFILE
from dshplay.keeper.jobs.launcher import Job
from dshplay.keeper.resume.decisions import after_restart
from dshplay.system import disk

if TYPE_CHECKING:
    from dshplay.keeper.daemon import Keeper

log = logging.getLogger("keeper")
SELF_RESTARTS, SELF_RESTART_WINDOW = 3, 600
_PLUGIN_QUIET = 2
_QUIT_WAIT = 8  # the harness gives itself five seconds

TOOL = {
    "name": "dsh_restart_session",
    "description": "Restart the harness gracefully, for example to load a changed plugin. Running work is paused "
    "and resumed, and this session then receives `mission`. End your turn after calling it.",
    "parameters": {
        "type": "object",
        "properties": {
            "mission": {"type": "string", "description": "What to do after the restart."},
            "reason": {"type": "string", "description": "Why, for the log."},
            "sessionId": {"type": "string", "description": "The session that gets the mission; this one by default."},
        },
        "required": ["mission"],
    },
}


class Restarts:
    def __init__(self, keeper: Keeper) -> None:
        self.keeper = keeper
        self.job: Job | None = None
        self._plugins: tuple[str, str] | None = None  # a boot, and what was installed when it began
        self._seen_change: tuple[str, float] = ("", 0)

    @property
    def under_way(self) -> bool:
        return self.job is not None and self.job.is_running

    async def request(
        self,
        why: str,
        force: bool = False,
        session: str | None = None,
        mission: str | None = None,
        progress: Callable[[str], None] | None = None,
    ) -> Job:
        keeper = self.keeper
        if not keeper.spec:
            raise Problem("this home has no service", "add dsh_service to a playbook")
        if session and mission:
            if keeper.is_online and (await keeper.ask("inspect", session=session, parent=None)).get("gone"):
                raise Problem(f"there is no session {session}", "`dshplay status` lists the sessions at work")
            record = {"session": session, "mission": after_restart(mission), "not_on": keeper.boot_id or "-"}
            keeper.resumer.waiting.put("mission", record)
        if self.job and self.job.is_running:
            log.info("a restart for %s joins the one under way", why)
            if force:
                keeper.hurry()
        else:
            log.info("restarting, for %s", why)
            self.job = Job(keeper, "restart", keeper.boot_id or "-", *["force"] * force)
            keeper.spawn(self._follow(self.job, why))
        self.job.listeners += [progress] if progress else []
        keeper.changed()
        return self.job

    async def _follow(self, job: Job, why: str) -> None:
        outcome = {"time": time.time(), "why": why}
        try:
            await job.outcome()
        except Problem as problem:
            outcome["error"] = problem.message
            # A mission must not turn up after some later restart.
            for records in self.keeper.resumer.waiting.by_session().values():
                for record in records.values():
                    if record.get("not_on") == self.keeper.boot_id:
                        told = f"The restart that was asked for did not happen: {problem.message}"
                        self.keeper.resumer.waiting.put("mission", {"session": record["session"], "mission": told})
        self.keeper.gate.hurried = False
        self.keeper.remember(**{} if self.keeper.restart_needed else {"last_restart": outcome})

    async def from_tool(self, caller: str, given: dict[str, Any]) -> str:
        keeper, now = self.keeper, time.time()
        if not keeper.rules.self_restart:
            raise Problem("self_restart is off on this host")
        if not str(given.get("mission", "")).strip():
            raise Problem("`mission` is empty")
        recent = [each for each in keeper.memory.get("self_restarts", ()) if 0 <= now - each < SELF_RESTART_WINDOW]
        if len(recent) >= SELF_RESTARTS and not self.under_way:
            log.warning("%s asked for a restart, and was refused by the rate limit", caller)
            raise Problem(f"agents get {SELF_RESTARTS} restarts in {SELF_RESTART_WINDOW // 60} minutes; try later")
        joins = self.under_way
        await self.request(
            f"{caller}: {str(given.get('reason', 'no reason given'))[:200]}",
            session=given.get("sessionId") or caller,
            mission=given["mission"],
        )
        keeper.remember(self_restarts=recent + [now] * (not joins))
        return "The restart is under way. End your turn; the mission arrives afterwards."

    async def through_application(self) -> bool:
        """Whether it went down. Its promise is kept whether the person agrees or not, so only that can tell."""
        keeper, boot = self.keeper, self.keeper.boot_id
        with suppress(Problem):
            await keeper.ask("requestRestart")
        deadline = time.monotonic() + _QUIT_WAIT
        while keeper.boot_id == boot and time.monotonic() < deadline:
            await keeper.next_change(deadline - time.monotonic())
        return keeper.boot_id != boot

    def _installed(self) -> str:
        """Changes when packages are installed, or bundles are listed or unlisted."""
        layout = self.keeper.layout
        files = (disk.read_optional(path) or b"" for path in (layout.manifest, layout.profile / LOCKFILE))
        return hashlib.sha256(b"\0".join(files)).hexdigest()

    def forget_plugins(self) -> None:
        self._plugins = None

    async def watch_plugins(self) -> None:
        keeper = self.keeper
        if not (keeper.rules.restart_on_plugin_change and keeper.is_online and keeper.boot_id) or self.under_way:
            return
        now = self._installed()
        if self._plugins is None or self._plugins[0] != keeper.boot_id:
            self._plugins = keeper.boot_id, now
        if now != self._seen_change[0] or os.path.exists(f"{keeper.layout.manifest}.lock"):
            self._seen_change = now, time.monotonic()
        elif now != self._plugins[1] and time.monotonic() - self._seen_change[1] > _PLUGIN_QUIET:
            self._plugins = keeper.boot_id, now
            with suppress(Problem):
                await self.request("a plugin that changed")

    def on_reactivated(self, row: str) -> None:
        """A plugin that is switched on again keeps the code that was loaded first."""
        if self.keeper.rules.restart_on_plugin_change and self._plugins:
            self._plugins = self._plugins[0], f"before {row} came back"
            self._seen_change = self._seen_change[0], time.monotonic()
