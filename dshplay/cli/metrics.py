"""The hosts' status in Prometheus's text format, as the node exporter reads it from a file."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from dshplay.protocol.troubles import Trouble

Status = Mapping[str, Any]
Labels = dict[str, str]
Sample = tuple[Labels, float]


class Metric(NamedTuple):
    name: str
    help: str
    samples: Callable[[Status], Iterable[Sample]]


def _one(value: Callable[[Status], float | None]) -> Callable[[Status], list[Sample]]:
    """Make a metric with no labels of its own, which is left out where its value is None."""
    return lambda status: [] if (found := value(status)) is None else [({}, found)]


def _time_of(key: str) -> Callable[[Status], list[Sample]]:
    return _one(lambda status: (status.get(key) or {}).get("time"))


def busy_agents(status: Status) -> int:
    return sum(bool(session["doing"]) for session in status["sessions"])


def armed_goals(status: Status) -> int:
    return sum(bool(session["goal"]) for session in status["sessions"])


_METRICS = (
    Metric("well", "1 if the home has no trouble, which is when `status --check` passes.", _one(lambda s: s["well"])),
    Metric(
        "trouble",
        "1 for each way in which the home is unwell.",
        lambda s: [({"trouble": each}, each in s["troubles"]) for each in Trouble],
    ),
    Metric(
        "harness_info",
        "The harness's release and its service manager.",
        lambda s: [({"version": s["version"] or "", "manager": s["manager"] or ""}, 1)],
    ),
    Metric(
        "bundle_info",
        "Each listed bundle. The version is empty if it is not installed.",
        lambda s: [({"bundle": name, "version": version or ""}, 1) for name, version in s["bundles"].items()],
    ),
    Metric(
        "warnings",
        "Faults that do not keep an agent from working.",
        _one(lambda s: sum(not each["degrades"] for each in s["findings"])),
    ),
    Metric("busy_agents", "Sessions that are doing something.", _one(busy_agents)),
    Metric("armed_goals", "Sessions with a goal that goes on by itself.", _one(armed_goals)),
    Metric(
        "queued_prompts",
        "Prompts that wait for their turn.",
        _one(lambda s: sum(each["queued"] for each in s["sessions"])),
    ),
    Metric("resuming_sessions", "Sessions that are about to be resumed.", _one(lambda s: len(s.get("pending", ())))),
    Metric("held_sessions", "Sessions that wait for `dshplay resume`.", _one(lambda s: len(s.get("held", ())))),
    Metric("postponed_changes", "1 if a change is kept for later.", _one(lambda s: bool(s.get("later")))),
    Metric(
        "power_armed",
        "1 if a power action is armed.",
        _one(lambda s: s["power"]["state"] in ("waiting", "counting")),
    ),
    Metric("undelivered_alerts", "Alerts that the keeper has yet to deliver.", _one(lambda s: s["alerts"]["waiting"])),
    Metric("last_change_timestamp_seconds", "When the newest entry of the history began.", _time_of("last_change")),
    Metric("last_restart_timestamp_seconds", "When dshplay last restarted the harness.", _time_of("last_restart")),
)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _family(name: str, about: str, samples: list[Sample]) -> Iterator[str]:
    if samples:
        yield f"# HELP dshplay_{name} {about}"
        yield f"# TYPE dshplay_{name} gauge"
    for labels, value in samples:
        pairs = ",".join(f"{label}={_quoted(text)}" for label, text in labels.items())
        yield f"dshplay_{name}{{{pairs}}} {int(value)}"


def metric_lines(statuses: Mapping[str, Status], silent_hosts: Iterable[str], asked_home: str) -> Iterator[str]:
    """Every sample names its host and home, so that the files of several homes can lie side by side."""
    places = {host: {"host": host, "home": status["home"]} for host, status in statuses.items()}
    up: list[Sample] = [(place, 1) for place in places.values()]
    up += [({"host": host, "home": asked_home}, 0) for host in silent_hosts]
    yield from _family("up", "1 if the host has given its status.", up)
    now = time.time()
    yield from _family("status_timestamp_seconds", "When this was asked.", [(place, now) for place, _ in up])
    for metric in _METRICS:
        samples = [
            (places[host] | labels, value)
            for host, status in statuses.items()
            for labels, value in metric.samples(status)
        ]
        yield from _family(metric.name, metric.help, samples)
