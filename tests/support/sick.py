"""Faults with which a harness boots, and yet no agent can work. No look at the files would find most of them."""

import json

VETO = "export function apply(ctx) { ctx.on('agent/created', () => { throw new Error('vetoed') }) }"


def browser_bundle(site, name, script):
    exports = {".": "./index.js", "./client": "./client.js", "./package.json": "./package.json"}
    declared = {"bundle": {"patch": "./cordis.patch.yml"}, "client": {"platform": "web", "inject": []}}
    directory = site.bundle(name, exports=exports, dsh=declared)
    site.write(directory / "client.js", script)


def stray_log(site):
    """An uncompressed log, in a home whose logs are compressed."""
    header = {"type": "session", "version": 4, "id": "stray", "createdAt": 1, "cwd": "/srv", "isSeeded": False}
    return site.write(site.home / "sessions/--srv--/stray/session.v4.jsonl", json.dumps(header) + "\n")


def list_by_hand(site, codes):
    """Put bundles into the profile without pnpm. `codes` maps each name to its script."""
    manifest = site.manifest()
    for name, code in codes.items():
        site.bundle(name, code=code).rename(site.profile / "node_modules" / name)
        manifest["dsh"]["profile"]["bundles"].append(name)
        manifest["dependencies"][name] = "1.0.0"
    site.write(site.profile / "package.json", json.dumps(manifest, indent=2))
