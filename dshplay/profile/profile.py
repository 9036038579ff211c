"""A profile as the stage sees it: its manifest, its layers and the tree that they make."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Literal

from dshplay.errors import Position, Problem
from dshplay.harness import packages, versions
from dshplay.harness.composition import Layer, Patch, Tree, walk_entries
from dshplay.harness.layout import MANIFEST, Layout
from dshplay.harness.patchfile import patches_of
from dshplay.harness.syntax.merge import overlay
from dshplay.harness.syntax.writer import as_json
from dshplay.profile.harness_choice import HarnessChoice
from dshplay.stage.files import Files

UserLayer = Literal["profile", "home"]
USER_LAYERS: tuple[UserLayer, ...] = ("profile", "home")


class Profile:
    def __init__(self, files: Files, layout: Layout, harness: HarnessChoice) -> None:
        self.files = files
        self.harness = harness
        self.layout = layout
        self.forget()

    def forget(self) -> None:
        self._tree: Tree | None = None
        self._writes_seen = 0
        self._edited: set[Any] = set()

    def exists(self) -> bool:
        return self.files.exists(self.layout.manifest)

    # The manifest

    def manifest(self) -> dict[str, Any]:
        return self.files.load(self.layout.manifest) or {}

    def update_manifest(self, changes: dict[str, Any], shown: bool = True) -> None:
        self.files.save(self.layout.manifest, overlay(self.manifest(), changes), shown=shown)

    def set_dependency(self, name: str, spec: str | None, kind: str = "dependencies", shown: bool = True) -> None:
        manifest = self.manifest()
        if spec is not None:
            self.update_manifest({kind: {name: spec}}, shown)
        elif name in (listed := packages.section(manifest, kind)):
            rest = {key: value for key, value in listed.items() if key != name}
            self.files.save(self.layout.manifest, manifest | {kind: rest}, shown=shown)

    def dependencies(self) -> dict[str, Any]:
        return packages.section(self.manifest(), "dependencies")

    def bundles(self) -> list[str]:
        listed = packages.field(self.manifest(), "dsh", "profile", "bundles") or []
        if not isinstance(listed, list) or not all(isinstance(name, str) for name in listed):
            message = "dsh.profile.bundles must be a list of package names"
            raise Problem(message, 'write it as ["name", ...]', Position(str(self.layout.manifest)), "bad-manifest")
        return listed

    def set_bundles(self, names: list[str]) -> None:
        if names != self.bundles():
            self.update_manifest({"dsh": {"profile": {"bundles": names}}})

    # Bundles

    def package_directory(self, name: str, start: Path | None = None) -> Path | None:
        """Where Node would find a package from this profile, or from `start`."""
        real = self.files.resolve(start or self.layout.profile)
        places = (directory / "node_modules" / name for directory in (real, *real.parents))
        return next((place for place in places if self.files.exists(place / MANIFEST)), None)

    def bundle_layers(self, name: str) -> list[Layer]:
        """Raises what would make the harness skip the bundle, or refuse to boot."""
        release = self.harness.find()
        if release and name in release.bundles:
            return [release.layer(name)]
        directory = self.package_directory(name)
        if directory is None:
            fix = "install it with dsh_bundle, or take it out of dsh.profile.bundles"
            raise Problem(f"the bundle '{name}' is listed but not installed", fix, rule="missing-bundle")
        layers = list(package_layers(self.files, directory, name))
        if release and (problem := self.incompatibility(directory)):
            raise problem
        return layers

    def rows_of(self, bundle: str) -> list[Any]:
        """The ids that it inserts. A package that is no bundle, or is not there, has none."""
        try:
            inserted = (
                each
                for layer in self.bundle_layers(bundle)
                for patch in layer.patches
                for each in patch.get("insert") or ()
            )
            return [entry["id"] for entry in walk_entries(inserted) if "id" in entry]
        except Problem:
            return []

    def incompatibility(self, directory: Path) -> Problem | None:
        manifest, version = self.files.load(directory / MANIFEST), self.harness.release.version
        unmet = packages.unmet_requirements(manifest, version)
        if not unmet or versions.order(version) < versions.order("0.2"):  # older releases load it regardless
            return None
        package = f"{manifest.get('name')}@{manifest.get('version')}"
        if version in ((self.files.load(self.layout.profile / "compatibility.json") or {}).get(package) or ()):
            return None
        message = f"{package} needs {as_json(unmet)}, and this harness is {version}"
        fix = "use a version made for this harness, or accept the risk with `dsh plugin allow-version`"
        return Problem(message, fix, rule="incompatible-version")

    # Patches

    def patch_path(self, kind: UserLayer) -> Path:
        return self.layout.patch if kind == "profile" else self.layout.home_patch

    def patches(self, kind: UserLayer) -> list[Patch]:
        path = self.patch_path(kind)
        if draft := self.files.drafted(path):
            patches: list[Patch] = draft.value
            return patches
        document = self.files.document(path)
        return patches_of(document) if document else []

    def user_layer(self, kind: UserLayer) -> Layer:
        return Layer(kind, str(self.patch_path(kind)), self.patch_path(kind), self.patches(kind))

    def set_patches(self, kind: UserLayer, patches: list[Patch], only: Any = None) -> None:
        """`only` names the one row that this affects, which spares composing the tree again for the others."""
        if patches or self.files.exists(self.patch_path(kind)):
            with self.keeping_tree() if only is not None else nullcontext():
                self.files.save(self.patch_path(kind), patches)
            self._edited.add(only)

    @contextmanager
    def keeping_tree(self) -> Iterator[None]:
        """Any other write has the tree composed again."""
        is_current = self._writes_seen == len(self.files.writes)
        yield
        if is_current:
            self._writes_seen = len(self.files.writes)

    def tree(self, about: Any = None) -> Tree:
        """The composed tree. With `about`, it is only sure to be right about that row."""
        outdated = self._edited and (about is None or about in self._edited)
        if self._tree is None or outdated or self._writes_seen != len(self.files.writes):
            layers = [*self._bundle_layers(), self.user_layer("profile"), self.user_layer("home")]
            self._tree = Tree(layers, self.harness.release.patches_replaced_groups)
            self._writes_seen, self._edited = len(self.files.writes), set()
        return self._tree

    def _bundle_layers(self) -> Iterator[Layer]:
        _ = self.harness.release
        for name in self.bundles():
            try:
                yield from self.bundle_layers(name)
            except Problem:
                continue  # as the harness does; the checks before a commit report it


def package_layers(staged: Files, directory: Path, name: str) -> Iterator[Layer]:
    place = Position(str(directory / MANIFEST))
    source = staged.source(directory / MANIFEST)
    if source and source.bom:
        raise Problem(
            f"the manifest of '{name}' starts with a byte-order mark", "save it without one", place, "manifest-bom"
        )
    files = packages.patch_files(staged.load(directory / MANIFEST))
    if files is None:
        fix = "give it a `dsh.bundle.patch`; or leave it unlisted and insert it as a row"
        raise Problem(f"the package '{name}' is not a bundle", fix, place, "not-a-bundle")
    for file in files:
        document = staged.document(directory / file.lstrip("/"))
        if document is None:
            fix = "add the file to the package, and to `files` in its package.json"
            raise Problem(f"the bundle '{name}' lacks its patch file {file}", fix, place, "bundle-patch-missing")
        yield Layer("bundle", name, directory / file.lstrip("/"), patches_of(document))
