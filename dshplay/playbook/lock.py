"""`dshplay.lock`: what each git ref, address and version range of a playbook stood for when it was first used."""

import hashlib
import json
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

from dshplay.errors import Position, Problem, did_you_mean
from dshplay.harness import packages
from dshplay.harness.syntax.source import Source
from dshplay.language.plan import Upload
from dshplay.playbook.files import read_text_file
from dshplay.playbook.package_files import manifest_in, registry_dependencies
from dshplay.profile import sources
from dshplay.secrets import mask_shapes
from dshplay.system import disk, presence

NAME = "dshplay.lock"
EVERYTHING = "*"
_FORMAT = 1
_KINDS = ("bundles", "skills")
_FIELDS = {"commit": r"[0-9a-f]{40}", "checksum": r"sha\d+[:-][\w+/=]+", "version": packages.EXACT_VERSION}

Entry = dict[str, Any]
Npmrc = tuple[tuple[str, str], ...]


class Key(NamedTuple):
    """`asked` is what the playbook asks for, since two groups of hosts may ask for different things."""

    kind: str
    name: str
    asked: str


def _read(path: Path) -> dict[str, Any]:
    if not presence.exists(path):
        return {kind: {} for kind in _KINDS}
    fix = "restore it from version control, or delete it to lock what is newest"
    try:
        stored = packages.parse_manifest(Source(str(path), read_text_file(path)))
    except Problem as problem:
        raise Problem(problem.message, fix, problem.position, "bad-playbook") from None
    if stored.get("format") != _FORMAT:
        raise Problem(f"this is not a lock of format {_FORMAT}", f"upgrade dshplay, {fix}", Position(str(path)))
    locked = {kind: stored.get(kind, {}) for kind in _KINDS}
    if not _is_sound(locked, depth=len(Key._fields)):
        raise Problem("an entry of the lock is damaged", fix, Position(str(path)), "bad-playbook")
    return locked


def _is_sound(value: Any, depth: int) -> bool:
    if not isinstance(value, dict):
        return False
    if depth:
        return all(_is_sound(each, depth - 1) for each in value.values())
    has_fields = all(re.fullmatch(_FIELDS[key], str(value[key])) for key in _FIELDS.keys() & value.keys())
    pins = value.get("dependencies", {})
    return has_fields and isinstance(pins, dict) and all(re.fullmatch(packages.PIN, str(pin)) for pin in pins.values())


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


def _checksum(upload: Upload) -> str:
    """Of the names and contents. Modes are left out, since Windows has none."""
    return "sha256:" + _digest({name: hashlib.sha256(content).hexdigest() for name, content in upload.files.items()})


def _without_secrets(address: str) -> str:
    """The lock is committed, and the query of an address often holds a token."""
    return mask_shapes(re.sub(r"\?[^#]*", lambda query: f"?{_digest(query[0])[:8]}", address))


class LockFile:
    """Serves one run. `update` names the bundles and skills to look up afresh."""

    def __init__(self, playbook: Path, update: Collection[str] = ()) -> None:
        self.path, self._update = playbook.parent / NAME, update
        self._stored = _read(self.path)
        self.used: dict[Key, Entry] = {}
        self.warnings: list[str] = []
        # Of the bundles that this run has looked up.
        self.manifests: dict[Key, dict[str, Any]] = {}
        self.registries: dict[Key, Npmrc] = {}
        self._failed: dict[Key, Problem] = {}

    def stored(self, key: Key) -> Entry | None:
        entry: Entry | None = self._stored[key.kind].get(key.name, {}).get(key.asked)
        return entry

    def _moves(self, name: str) -> bool:
        return name in self._update or EVERYTHING in self._update

    def _entry(self, key: Key, look_up: Callable[[], Entry]) -> Entry:
        """Every host of the run gets the first answer, also if that is a failure."""
        if key not in self.used and key not in self._failed:
            try:
                self.used[key] = (None if self._moves(key.name) else self.stored(key)) or look_up()
            except Problem as problem:
                self._failed[key] = problem
        if failure := self._failed.get(key):
            raise Problem(failure.message, failure.fix, rule=failure.rule)
        return self.used[key]

    def skill(self, name: str, source: str, path: str) -> Upload:
        from dshplay.playbook import git_files  # start-up cost

        address = sources.git_parts(source)[0]

        def look_up() -> Entry:
            commit = git_files.commit_of(source)
            return {"commit": commit, "checksum": _checksum(git_files.read_directory(address, commit, path))}

        entry = self._entry(Key("skills", name, f"{_without_secrets(source)} {path}".strip()), look_up)
        upload = git_files.read_directory(address, entry["commit"], path) if "commit" in entry else None
        if upload is None or _checksum(upload) != entry.get("checksum"):
            fix = f"run `dshplay clean` to fetch it again, and if that does not help, --update {name}"
            raise Problem(f"the skill {name} does not have the checksum that {NAME} records", fix)
        return upload

    def bundle(self, name: str, version: str | None, source: str | Upload | None, npmrc: Npmrc) -> Entry:
        local = manifest_in(source.files) if isinstance(source, Upload) else None
        if local is not None and not registry_dependencies(local):
            return {}  # all of it is in the project
        asked = version or (
            source if isinstance(source, str) else f"local {_digest(registry_dependencies(local or {}))[:12]}"
        )
        key = Key("bundles", name, " from ".join(map(_without_secrets, [asked, *(url for _, url in npmrc[:1])])))

        def look_up() -> Entry:
            from dshplay.playbook import bundle_lookup  # start-up cost

            if version:
                found = bundle_lookup.in_registry(name, version, npmrc)
            elif local is None:
                found = bundle_lookup.at_address(name, asked, npmrc)
            else:
                found = bundle_lookup.of_manifest(name, local, npmrc)
            self.manifests[key], self.registries[key] = found.manifest, npmrc
            return found.entry

        try:
            return self._entry(key, look_up)
        except Problem as problem:
            if self._moves(name) or (version and not re.fullmatch(packages.EXACT_VERSION, version)):
                raise
            # The hosts may reach a source that the controller does not. If they fail too, they say why.
            reason = mask_shapes(problem.message.partition("\n")[0].rstrip(":"))
            self.warnings.append(f"{name} is not locked, so each host looks it up by itself: {reason}")
            return {}

    def check_names(self) -> None:
        """Refuse an --update of something that the playbook does not have."""
        known = {key.name for key in self.used}
        for name in sorted({*self._update} - known - {EVERYTHING}):
            fix = did_you_mean(name, known, f"see {NAME} for the names")
            raise Problem(f"the playbook has no locked bundle or skill '{name}'", fix)

    def save(self) -> None:
        """Add what this run looked up. Other entries stay: another playbook, tag or host may need them."""
        changes = {key: entry for key, entry in self.used.items() if entry != self.stored(key)}
        if not changes:
            return
        locked = _read(self.path)
        for key, entry in changes.items():
            locked[key.kind].setdefault(key.name, {})[key.asked] = entry
        text = json.dumps({"format": _FORMAT, **locked}, indent=2, sort_keys=True)
        try:
            disk.write_atomic(self.path, f"{text}\n".encode(), 0o644)
        except OSError as error:
            self.warnings.append(f"{self.path} could not be written: {error.strerror}")
