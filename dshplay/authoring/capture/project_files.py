"""The files that a captured playbook names: where they are in the home, or copies for a project."""

from pathlib import Path

from dshplay.authoring.capture.task_writer import TaskWriter, Template
from dshplay.errors import Problem
from dshplay.language.plan import Upload
from dshplay.playbook.files import read_upload
from dshplay.profile.stage import Stage
from dshplay.secrets import shapes
from dshplay.secrets.names import Secrecy, looks_random

_NEVER = ("node_modules", ".git", ".env", ".npmrc", "__pycache__")


class ProjectFiles:
    def __init__(self, stage: Stage, out: TaskWriter, copies: bool) -> None:
        self._stage, self._out, self._copies = stage, out, copies
        self.uploads: dict[str, Upload] = {}  # by their path in the project

    def take(self, path: Path, folder: str) -> str | None:
        """Return the `src` for a file or directory. None if it cannot be in a project, which is then noted."""
        if not self._copies:
            return str(path)
        try:
            upload = read_upload(path, _NEVER)
        except Problem as problem:
            self._out.left_out.append(f"{path} is not in the project: {problem.message}")
            return None
        if unsafe := [path / name for name, content in upload.files.items() if self._holds_secret(content)]:
            self._out.left_out.append(f"{path} is not in the project, since {unsafe[0].name} holds a secret")
            return None
        target = (Path("files", folder) / path.name).as_posix()
        self.uploads[target] = upload
        return target

    def _holds_secret(self, content: bytes) -> bool:
        # In code and in manuals, `token = something` is no secret unless it looks like one.
        text = content.decode(errors="replace")
        written = (text[each.start : each.end] for each in shapes.find(text, Secrecy.CERTAIN))
        return any(value in text for value in self._stage.secrets.certain) or any(map(looks_random, written))

    def copy_task(self, path: Path) -> None:
        """Write the task that puts a file or directory of the home back in its place."""
        folder = path.parent.relative_to(self._stage.layout.home).as_posix()
        if src := self.take(path, folder):
            dest = "{{ dsh_home }}/" + ("" if folder == "." else f"{folder}/")
            src, dest = (f"{src}/", f"{dest}{path.name}") if path.is_dir() else (src, dest)
            self._out.task("copy", {"src": src, "dest": Template(dest)})

    def write(self, directory: Path) -> None:
        for target, upload in self.uploads.items():
            for name, content in upload.files.items():
                path = directory / target / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
                if name in upload.executable:
                    path.chmod(0o755)
