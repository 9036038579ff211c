"""Asks the real harness how it reads many inputs, in one start."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from dshplay.harness.syntax.values import from_json_form

_PLUGIN = """
import fs from "node:fs";
import util from "node:util";
import * as boot from "@deepseek-ai/dsh-app-boot";
const answers = {
  compose: (files) => boot.composeEntries(files.map((file) => boot.loadOverlayPatches("dsh", file))),
  read: (file) => boot.loadOverlayPatches("dsh", file),
  env: (text) => util.parseEnv(text),
  fits: ([version, dsh]) => !boot.evaluatePluginCompatibility({ name: "x", version: "1.0.0", engines: { dsh } }, {}, version),
};
const exact = (_key, value) => (typeof value === "number" && !Number.isFinite(value) ? { number: String(value) } : value);
export function apply() {
  const { kind, inputs } = JSON.parse(fs.readFileSync("question.json", "utf8"));
  const attempt = (input) => { try { return JSON.stringify(answers[kind](input), exact); } catch { return "null"; } };
  fs.writeFileSync("answer.json", `[${inputs.map(attempt)}]`);
  process.exit(0);
}
"""


def _value(mapping):
    return float(mapping["number"].replace("inity", "")) if mapping.keys() == {"number"} else from_json_form(mapping)


def ask(executable, kind, inputs):
    """None stands for an input that the harness refuses. Bytes among the inputs become files."""
    with tempfile.TemporaryDirectory() as directory:
        home = Path(directory)

        def as_file(content):
            path = home / f"{id(content)}.yml"
            path.write_bytes(content)
            return str(path)

        profile = home / "profiles" / "oracle"
        profile.mkdir(parents=True)
        (profile / "package.json").write_text('{"dsh": {"profile": {"bundles": [], "patchReload": "startup"}}}')
        (profile / "cordis.patch.yml").write_text("- insert: [{id: oracle, name: ./oracle.mjs}]")
        (profile / "oracle.mjs").write_text(_PLUGIN)
        (home / "question.json").write_text(json.dumps({"kind": kind, "inputs": inputs}, default=as_file))
        env = os.environ | {"DSH_HOME": directory}
        subprocess.run([executable, "--profile", "oracle"], cwd=home, env=env, check=True, timeout=120)
        return json.loads((home / "answer.json").read_bytes(), object_hook=_value)
