"""Which command lines run the harness, and where its own arguments begin."""

import json
import shlex

import pytest

from dshplay.system.command_lines import command_length


@pytest.fixture
def directory(tmp_path):
    """A checkout of the harness, another project that is laid out like it, and a link to the checkout's script."""
    for root, name in ((tmp_path, "@deepseek-ai/dsh"), (tmp_path / "other", "other-cli")):
        for script in ("src/bin.ts", "lib/bin.js", "lib/worker.js"):
            (root / "apps/cli" / script).parent.mkdir(parents=True, exist_ok=True)
            (root / "apps/cli" / script).touch()
        (root / "apps/cli/package.json").write_text(json.dumps({"name": name}))
    (tmp_path / "deepseek").symlink_to("apps/cli/lib/bin.js")
    return lambda: str(tmp_path)


@pytest.mark.parametrize(
    "command",
    [
        "dsh",
        "/opt/deepseek-harness-sdk-runtime-linux-x64",
        "node /usr/bin/dsh",
        "node --expose-internals /home/me/.npm/_npx/1f/node_modules/.bin/dsh",
        "/usr/bin/nodejs --max-old-space-size=8192 --no-warnings -- /gone/node_modules/@deepseek-ai/dsh/lib/bin.js",
        "node22 -r ./hook.cjs --env_file .env --title dsh --inspect /usr/bin/dsh",
        r"'C:\Program Files\nodejs\NODE.EXE' --expose-internals 'C:\npm\node_modules\@deepseek-ai\dsh\lib\bin.js'",
        "node --import tsx/esm apps/cli/src/bin.ts",
        "node --require /x/tsx/dist/preflight.cjs --import file:///x/tsx/dist/loader.mjs ./apps/cli/src/bin.ts",
        "node --loader=ts-node/esm apps/cli/src/bin.ts",
        "node node_modules/.bin/ts-node -P tsconfig.json apps/cli/src/bin.ts",
        "node apps/cli/lib/bin.js",
        "node ./deepseek",
        "bun run apps/cli/src/bin.ts",
        "deno run -A apps/cli/lib/bin.js",
        "/bin/sh /usr/local/bin/dsh",
        "/venv/bin/python3.12 /venv/bin/dsh",
    ],
)
def test_a_harness_is_recognised(command, directory):
    words = shlex.split(command)
    assert command_length([*words, "web", "--patch", "dsh"], directory) == len(words)


@pytest.mark.parametrize(
    "line",
    [
        "",
        "node",
        "node --import",
        "vim /usr/bin/dsh web",
        "tail dsh -f",
        "grep dsh web",
        "less apps/cli/lib/bin.js web",
        "sh -c dsh web",
        "/opt/deepseek-harness-sdk-runtime-linux-x64-rg pattern",
        "node lint.js /usr/bin/dsh web",
        "node --inspect lint.js /usr/bin/dsh web",
        "node --require /usr/bin/dsh other.js web",
        "node --check /usr/bin/dsh web",
        "node -e code /usr/bin/dsh web",
        "node --test apps/cli/src/bin.ts web",
        "node --import tsx/esm other/apps/cli/src/bin.ts web",
        "node apps/cli/lib/worker.js web",
        "node missing/src/bin.ts web",
        # These start it as a child, which is the harness.
        "node /usr/bin/pnpm dsh web",
        "pnpm dsh web",
        "node /usr/bin/npx dsh web",
    ],
)
def test_a_program_that_only_names_it_is_not(line, directory):
    assert command_length(shlex.split(line), directory) is None
