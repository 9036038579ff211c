"""Random trees and random plays of file tasks, run through the real modules and the real transaction."""

import os
import stat
import sys
from collections import defaultdict
from contextlib import suppress
from itertools import count
from pathlib import Path
from random import Random
from types import SimpleNamespace

from dshplay.change.transaction import Transaction
from dshplay.change.undo import kept
from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.language import arguments
from dshplay.language.plan import ModuleRef
from dshplay.run import module, operations
from dshplay.run.host import Host
from dshplay.run.keeper_tasks import command_stage

ENDINGS = ("fails", "is rolled back", "is killed", "is killed in a rollback")
_NAMES, _OWNERS = "abc", (0, 1, 65534)
_WRITES = ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.link", "os.symlink", "os.chmod", "os.chown")


def survey(root):
    """Each path's kind, mode, owner, content, sparseness and other names."""
    paths = {path: path.lstat() for path in (root, *root.rglob("*"))} if root.is_dir() else {root: root.lstat()}
    names = defaultdict(list)
    for path, status in sorted(paths.items()):
        names[status.st_ino].append(str(path.relative_to(root)))
    found = {}
    for path, status in paths.items():
        is_file = stat.S_ISREG(status.st_mode)
        content = path.read_bytes() if is_file else os.readlink(path) if path.is_symlink() else None
        is_sparse = is_file and status.st_blocks * 1024 < status.st_size
        found[path] = status.st_mode, status.st_uid, status.st_gid, content, is_sparse, names[status.st_ino]
    return found


class Scene:
    def __init__(self, seed, home, tree, may_chown):
        self.random, self.layout, self.tree, self.may_chown = Random(seed), Layout(home), tree, may_chown
        self.numbers, self.theirs, self.was_killed = count(), [], False
        home.mkdir(parents=True)
        self._grow(tree, [])
        self.original = survey(tree)

    def _text(self):
        return f"text {next(self.numbers)}\n" * self.random.choice((1, 1, 1, 50_000))

    def _grow(self, directory, files, depth=0):
        directory.mkdir(parents=True)
        for name in self.random.sample(_NAMES, self.random.randint(1, 3)):
            path = directory / name
            kind = self.random.choice(
                ["directory"] * (5 - 2 * depth) + ["file", "file", "sparse", "link", "fifo", "twin"]
            )
            if kind == "directory":
                self._grow(path, files, depth + 1)
                path.chmod(self.random.choice((0o755, 0o750, 0o2775, 0o555)))
            elif kind == "link":
                path.symlink_to(self.random.choice(_NAMES))
            elif kind == "fifo":
                os.mkfifo(path)
            elif kind == "twin" and depth and files and files[-1].parent == directory:
                os.link(files[-1], path)
            else:
                path.write_text(self._text())
                if kind == "sparse":
                    os.truncate(path, 4 << 20)
                if self.may_chown:
                    os.chown(path, *self.random.choices(_OWNERS, k=2))
                path.chmod(self.random.choice((0o644, 0o600, 0o444, 0o4755)))
                files.append(path)

    def _path(self):
        return self.tree.joinpath(*self.random.choices(_NAMES, k=self.random.choice((1, 1, 2, 2, 3))))

    def _task(self):
        path, mode = str(self._path()), self.random.choice(("0700", "0755", "u+w,go-r"))
        owner = {"owner": str(self.random.choice(_OWNERS))} if self.may_chown else {}
        return self.random.choice(
            [
                ("file", {"path": path, "state": "absent"}),
                ("file", {"path": path, "state": "absent"}),
                ("file", {"path": path, "state": "directory"}),
                ("file", {"path": path, "state": "link", "src": self.random.choice(_NAMES), "force": True}),
                ("file", {"path": path, "mode": mode, "recurse": True, **owner}),
                ("copy", {"dest": path, "content": self._text()}),
                ("copy", {"dest": path, "content": self._text(), "mode": mode, **owner}),
            ]
        )

    def _meddle(self):
        """Add something, as a command or another person might."""
        path, text = self._path(), self._text()
        with suppress(OSError):
            if self.random.random() < 0.5:
                path.mkdir(exist_ok=True)
                path /= "theirs"
            with path.open("x") as file:
                file.write(text)
            self.theirs.append(text.encode())

    def _transaction(self):
        return Transaction(command_stage(self.layout, lambda _: None), lambda: None, play="random")

    def play(self, fails, meddles):
        """Returns what the undo has named, if there was one."""
        transaction = self._transaction()
        stage = transaction.stage
        host = Host(stage, self.tree, SimpleNamespace(upcoming_requirements=list))
        try:
            for _ in range(self.random.randint(1, 3)):
                for name, values in (self._task() for _ in range(self.random.randint(2, 8))):
                    staged = len(stage.writes)
                    try:
                        arguments.build(module.load(ModuleRef(name)), values).run(host)
                    except Problem, OSError:
                        stage.rewind(staged)
                transaction.commit()
                for _ in range(3 * meddles):
                    self._meddle()
        except PermissionError:
            fails = True
        transaction.roll_back() if fails else transaction.finish()
        transaction.close()
        assert not any("tidied" in each for each in stage.findings.warnings), stage.findings.warnings
        return transaction.leftovers

    def roll_back(self, to=0):
        if operations.history(self.layout, print)["history"]:
            operations.rollback(self.layout, lambda _: None, to)

    def killed(self, action):
        """Run it in a process that dies at a random write, and so do the first runs that recover."""
        self.was_killed = True
        for each, limit in ((action, 150), (self.recover, 30), (self.recover, 30)):
            left = count(self.random.randrange(limit), -1)
            if not (child := os.fork()):
                sys.addaudithook(lambda event, _, left=left: event in _WRITES and not next(left) and os._exit(0))
                try:
                    each()
                    os._exit(0)
                finally:
                    sys.excepthook(*sys.exc_info())
                    os._exit(1)
            assert os.waitpid(child, 0)[1] == 0
        self.recover()

    def recover(self):
        self._transaction().recover()

    def check_is_original(self):
        # A kill may leave a temporary file, or an original that the history has yet to gather.
        now = {
            path: facts
            for path, facts in survey(self.tree).items()
            if not (self.was_killed and ".dshplay-" in str(path))
        }
        differing = {path for path in {*now, *self.original} if now.get(path) != self.original.get(path)}
        assert not differing, [(path, str(self.original.get(path))[:99], str(now.get(path))[:99]) for path in differing]
        assert kept.listed(self.layout.state) == []

    def check_nothing_is_lost(self, leftovers):
        assert {each for each in leftovers if each.kept} == {*kept.listed(self.layout.state)}
        found = [*survey(self.tree).items()]
        for each in (each for each in leftovers if each.kept):
            found += [
                (each.path / path.relative_to(each.kept), facts) for path, facts in survey(Path(each.kept)).items()
            ]
        for path, facts in self.original.items():
            assert (path, facts[:4]) in [(place, each[:4]) for place, each in found], path
        assert {*self.theirs} <= {facts[3] for _, facts in found}


def _without_originals(surveyed):
    return {path: facts[:4] for path, facts in surveyed.items() if ".dshplay-old-" not in str(path)}


def run(ending, seed, home, tree, may_chown):
    scene = Scene(seed, home, tree, may_chown)
    if ending == "fails":
        meddles = seed % 3 > 0
        leftovers = scene.play(fails=True, meddles=meddles)
        scene.check_nothing_is_lost(leftovers) if meddles else scene.check_is_original()
        return
    if ending == "is killed":
        scene.killed(lambda: scene.play(fails=True, meddles=False))
    else:
        scene.play(fails=False, meddles=False), scene.play(fails=False, meddles=False)
        if ending == "is killed in a rollback":
            scene.killed(scene.roll_back)
        elif newest := len(operations.history(scene.layout, print)["history"]):
            changed = _without_originals(survey(tree))
            scene.roll_back(), scene.check_is_original(), scene.roll_back(to=newest)
            assert _without_originals(survey(tree)) == changed
        scene.roll_back()
    scene.check_is_original()


def run_many(ending, seeds, homes, trees, may_chown):
    for seed in seeds:
        print("seed", seed)
        run(ending, seed, homes / f"home{seed}", trees / f"tree{seed}", may_chown)


if __name__ == "__main__":
    for ending in ENDINGS:
        run_many(ending, map(int, sys.argv[2:]), Path(sys.argv[1], ending), Path(sys.argv[1], ending), may_chown=False)
