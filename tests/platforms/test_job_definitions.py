"""The names and values here are those of launchd.plist(5) and of Microsoft's Task Scheduler schema."""

import plistlib
from pathlib import Path
from subprocess import list2cmdline
from xml.etree import ElementTree

import pytest

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.protocol.service_spec import ServiceSpec
from dshplay.service.managers.choice import manager_for

AWKWARD = "Zoë & <李> 'q' ]]> $HOME 100% {{ x }}"
KEEPER = [rf"C:\{AWKWARD.replace('%', '')}\pythonw.exe", "-I", rf"C:\{AWKWARD}\home\\", 'a "b"']


def definition(manager, keeper=KEEPER, enabled=True):
    spec = ServiceSpec(manager, keeper=keeper, enabled=enabled)
    (item,) = manager_for(Layout(Path.home() / ".dsh"), spec).files().items()
    return item


def test_the_plist():
    path, content = definition("launchd")
    assert path == Path.home() / "Library/LaunchAgents/dshplay-keeper.plist"
    assert plistlib.loads(content) == {
        "Label": path.stem,
        "ProgramArguments": KEEPER,
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "AbandonProcessGroup": True,
        "ProcessType": "Interactive",
    }
    assert "LaunchAgents" not in definition("launchd", enabled=False)[0].parts


def leaves(element, path=""):
    for child in element:
        name = f"{path}/{child.tag.removeprefix('{http://schemas.microsoft.com/windows/2004/02/mit/task}')}"
        yield from leaves(child, name) if len(child) else [(name, child.text.strip())]


def test_the_task():
    content = definition("schtasks")[1]
    assert content.startswith(b"\xff\xfe")
    task = dict(leaves(ElementTree.fromstring(content)))
    assert task.pop("/RegistrationInfo/Description")
    assert task.pop("/Triggers/LogonTrigger/UserId") == task.pop("/Principals/Principal/UserId") != ""
    assert task == {
        "/Triggers/TimeTrigger/StartBoundary": "2020-01-01T00:00:00",
        "/Triggers/TimeTrigger/Repetition/Interval": "PT1M",
        "/Principals/Principal/LogonType": "InteractiveToken",
        "/Principals/Principal/RunLevel": "LeastPrivilege",
        "/Settings/MultipleInstancesPolicy": "IgnoreNew",
        "/Settings/DisallowStartIfOnBatteries": "false",
        "/Settings/StopIfGoingOnBatteries": "false",
        "/Settings/ExecutionTimeLimit": "PT0S",
        "/Settings/Priority": "4",
        "/Settings/RestartOnFailure/Interval": "PT1M",
        "/Settings/RestartOnFailure/Count": "3",
        "/Actions/Exec/Command": f'"{KEEPER[0]}"',
        "/Actions/Exec/Arguments": list2cmdline(KEEPER[1:]),
    }
    assert dict(leaves(ElementTree.fromstring(definition("schtasks", enabled=False)[1])))["/Triggers"] == ""


@pytest.mark.parametrize(
    ("manager", "home"), [("schtasks", "%TEMP%"), ("schtasks", "$(Arg0)"), ("schtasks", "\x07"), ("launchd", "\x07")]
)
def test_what_the_format_cannot_hold_as_text_is_refused(manager, home):
    with pytest.raises(Problem, match="manager: process"):
        definition(manager, ["python", home])
