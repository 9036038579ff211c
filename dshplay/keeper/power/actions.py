"""Carrying out a power action, by the policy's command or else by the system's."""

from __future__ import annotations

import asyncio
import os
import time

from dshplay.errors import Problem
from dshplay.keeper.power.backends import backend
from dshplay.keeper.power.refusals import PowerProblem, Refusal
from dshplay.protocol.power_policy import ACTIONS, PowerPolicy
from dshplay.system import programs

# How long agents stay held after the action, in case the machine does not go down after all.
_HOLD, _HOLD_AFTER_OWN_COMMAND = 60, 2
_CHECK_COMMANDS = "check `commands` in dsh_power_policy"


async def check_permission(policy: PowerPolicy, action: str) -> None:
    if action not in ACTIONS:
        raise Problem(f"'{action}' is not a power action", f"use one of {', '.join(ACTIONS)}")
    if action not in policy.commands:
        await asyncio.to_thread(backend.check_permission, action)
    elif not programs.which(policy.commands[action][0]):
        program = policy.commands[action][0]
        message = f"the command for {action}, {program}, is not there"
        raise PowerProblem(Refusal.NO_COMMAND, message, _CHECK_COMMANDS, subject=program)


async def carry_out(policy: PowerPolicy, action: str) -> None:
    if command := policy.commands.get(action):
        finished = await asyncio.to_thread(programs.run, command, timeout=300)
        if finished.rc:
            program, said = os.path.basename(command[0]), finished.tail(3)
            message = f"{program} exited with {finished.rc}: {said}"
            raise PowerProblem(Refusal.COMMAND_FAILED, message, _CHECK_COMMANDS, subject=program, said=said)
    else:
        await asyncio.to_thread(backend.act, action)


async def await_effect(policy: PowerPolicy, action: str, slept_before: float) -> None:
    """Wait until the machine has slept and woken, or plainly does not go down."""
    until = time.monotonic() + (_HOLD_AFTER_OWN_COMMAND if action in policy.commands else _HOLD)
    while time.monotonic() < until and backend.epoch()[1] - slept_before < 1:
        await asyncio.sleep(0.2)
