"""Measuring what dshplay keeps, to see that it stops growing."""

from collections import Counter

LOGS = ("keeper.log", "harness.log")


def stored_under(*directories):
    """The files and the bytes in each entry of these directories, apart from the logs."""
    found = Counter()
    for directory in directories:
        for entry in directory.iterdir() if directory.exists() else ():
            paths = [] if entry.name.startswith(LOGS) else [entry] if entry.is_symlink() else [entry, *entry.rglob("*")]
            for path in paths:
                found[f"files in {directory.name}/{entry.name}"] += 1
                found[f"bytes in {directory.name}/{entry.name}"] += 0 if path.is_dir() else path.lstat().st_size
    return found


def growth(halfway, at_the_end, slack):
    """What has grown, as its two figures. `slack(name, figure)` is what it may gain by chance."""
    return {
        name: (halfway[name], figure)
        for name, figure in at_the_end.items()
        if figure > halfway[name] + slack(name, halfway[name])
    }
