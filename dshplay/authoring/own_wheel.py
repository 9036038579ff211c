"""Packs the running dshplay as a wheel, so that a project's CI needs no address to install it from."""

import base64
import hashlib
import io
import zipfile
from importlib import metadata

from dshplay import __version__, resources

NAME = f"dshplay-{__version__}-py3-none-any.whl"
_WHEEL = "Wheel-Version: 1.0\nGenerator: dshplay\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def _package_files() -> dict[str, bytes]:
    data = (resources.MODULES, resources.SCHEMAS, resources.TEMPLATES)
    folders = {"dshplay": resources.PACKAGE} | {f"dshplay/{folder.name}": folder for folder in data}
    return {
        f"{name}/{path.relative_to(folder).as_posix()}": path.read_bytes()
        for name, folder in folders.items()
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "__pycache__" not in path.relative_to(folder).parts
    }


def _record(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(content)}\n"


def build() -> bytes:
    installed, about = metadata.distribution("dshplay"), f"dshplay-{__version__}.dist-info"
    files = _package_files() | {f"{about}/WHEEL": _WHEEL.encode()}
    for name in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
        if text := installed.read_text(name):
            files[f"{about}/{name}"] = text.encode()
    records = [*(_record(*each) for each in files.items()), f"{about}/RECORD,,\n"]
    files[f"{about}/RECORD"] = "".join(records).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as wheel:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)  # with no time, so that the same code gives the same bytes
            member.external_attr = 0o100644 << 16
            wheel.writestr(member, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
