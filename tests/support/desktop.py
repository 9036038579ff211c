"""The real harness, run as a Desktop application runs it: under another name, and by a parent that owns it."""

import json
import subprocess
import threading

from support import ROOT
from support.harness_api import Api

_PAGE = ("webserver", "web-runtime", "open-in-app", "directory-picker", "harness-dev-context", "client-hmr")


class Application:
    """Starts its harness again whenever that ends. The web server is there only for a test to set work up."""

    def __init__(self, live):
        self.live, self.is_open, self.has_page, self.boots = live, True, True, 0
        self.program = live.site.root / "Desktop Host"
        self.program.symlink_to(live.site.dsh_bin)

    def open(self):
        threading.Thread(target=self._run, daemon=True).start()
        self.live.until(lambda: self.boots)
        return self

    def _run(self):
        live = self.live
        plugin = {
            "id": "desktop",
            "name": str(ROOT / "tests/support/stand-ins/desktop.mjs"),
            "config": {"folder": str(live.cwd)},
        }
        while self.is_open:
            no_page = [{"id": row, "disabled": True} for row in _PAGE if not self.has_page]
            patch = live.site.write("application.json", json.dumps([{"insert": [plugin]}, *no_page]))
            argv = [self.program, "web", "--patch", patch, "--no-open", "--port", str(live.port)]
            with subprocess.Popen(argv, env=live.site.env | live.env, stdout=subprocess.PIPE, text=True) as harness:
                if self.has_page and (line := harness.stdout.readline()):
                    live.api = Api(line.split()[-1])
                self.boots += 1
