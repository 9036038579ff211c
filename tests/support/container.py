"""`dshplay serve` as process 1 of a namespace of its own. The ids that its status gives mean nothing out here."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from support import eventually, lacking, tool
from support.site import DSHPLAY


class Container:
    def __init__(self, site, *args):
        if sys.platform != "linux" or os.geteuid():
            lacking("Linux and root, for a process namespace")
        self.site = site
        descriptor, name = tempfile.mkstemp(dir=site.root, prefix="serve-")
        self._output = Path(name)
        unshare = [tool("unshare"), "--pid", "--fork", "--kill-child", "--mount-proc"]
        self.process = subprocess.Popen(
            [*unshare, DSHPLAY, "serve", *map(str, args)],
            cwd=site.project,
            env=site.env,
            stdin=subprocess.DEVNULL,
            stdout=descriptor,
            stderr=descriptor,
        )
        os.close(descriptor)
        self.pid = int(eventually(Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text))

    @property
    def output(self):
        return self._output.read_text()

    def until(self, condition):
        def holds():
            is_over = self.process.poll() is not None
            result = condition()
            assert result or not is_over, f"serve has ended:\n{self.output}"
            return result

        return eventually(holds, 120, lambda: self.output)

    def says(self, text):
        self.until(lambda: text in self.output)
        return self

    def start(self, *argv):
        """Run a command inside, as `docker exec` does."""
        enter = [tool("nsenter"), f"--target={self.pid}", "--pid", "--mount", f"--wd={self.site.project}"]
        return subprocess.Popen(
            [*enter, *map(str, argv)], env=self.site.env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )

    def run(self, *argv, rc=0):
        process = self.start(*argv)
        output = process.communicate(timeout=300)[0]
        assert rc in (None, process.returncode) and "Traceback" not in output, output + self.output
        return output if rc is not None else process.returncode

    def ready(self):
        """Wait for the readiness check that the example image has."""
        self.says("serving").until(lambda: self.run(DSHPLAY, "status", "--check", rc=None) == 0)
        return self

    def signal(self, number=signal.SIGTERM):
        os.kill(self.pid, number)
        return self

    def ends(self, rc=0):
        code = self.process.wait(180)
        assert rc in (None, code) and "Traceback" not in self.output, self.output
        return self.output
