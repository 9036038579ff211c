"""Searching for the few suspects that cause a fault, in few boots. Pure: the caller does the booting."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import TypeVar

Suspect = TypeVar("Suspect", bound=Hashable)
Fault = TypeVar("Fault", bound=Hashable)


def search(
    suspects: Sequence[Suspect], boot: Callable[[frozenset[Suspect]], Sequence[Fault]], likely: int = 0
) -> tuple[list[tuple[Fault, list[Suspect]]], list[Fault]]:
    """Find each fault's smallest set of suspects, and the faults that remain with none of them on.

    `boot` gives the faults of a harness with only those suspects on. Switching off the last of each set cures it.
    A suspect should come after those that it needs. The first `likely` ones are searched first, so that
    one of them is found in as few boots as if there were no others.
    """
    boot_once = cache(boot)

    def faults_with(chosen: Sequence[Suspect]) -> Sequence[Fault]:
        return boot_once(frozenset(chosen))

    found: list[tuple[Fault, list[Suspect]]] = []
    on = list(suspects)
    while faults := faults_with(on):
        # Booting with no suspect is put off until the first answer has proved not to be the whole of it.
        beyond = faults_with([]) if found or not on else ()
        found = [(fault, culprits) for fault, culprits in found if fault not in beyond]
        off = {culprits[-1] for _, culprits in found}
        on = [each for each in suspects if each not in off]
        faults = [each for each in faults_with(on) if each not in beyond] if beyond else faults
        if not faults:
            return found, list(faults_with(on))
        likely_on = sum(each not in off for each in suspects[:likely])
        culprits = _smallest_set(on, faults[0], faults_with, likely_on)
        found.append((faults[0], culprits))
        on.remove(culprits[-1])
    return found, []


def _smallest_set(
    suspects: list[Suspect], fault: Fault, faults_with: Callable[[list[Suspect]], Sequence[Fault]], likely: int
) -> list[Suspect]:
    """Halve the list from its end, which keeps what the remaining suspects need. Only this very fault counts."""
    culprits: list[Suspect] = []

    def shows(chosen: list[Suspect]) -> bool:
        return fault in faults_with([*chosen, *culprits])

    def fewest(low: int, high: int) -> int:
        """How many from the start of the list it takes, given that `high` are enough."""
        return bisect_left(range(high), True, low, key=lambda count: shows(suspects[:count]))

    count = fewest(1, likely) if likely else 0
    if count == likely and not (likely and shows([suspects[count - 1]])):
        count = fewest(max(likely, 1), len(suspects))
    culprits.append(suspects[count - 1])
    while count > 1 and not shows([]):
        count = fewest(1, count - 1)
        culprits.insert(0, suspects[count - 1])
    return culprits
