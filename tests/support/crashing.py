"""A change that passes its trial and its first boot, and then crashes every boot."""

from support.live import CONTINUE
from support.model import say

# A plugin that is harmless until the test lights the fuse.
_BOMB = """import fs from "node:fs";
export function apply() { setInterval(() => fs.existsSync("%s") && process.exit(3), %d).unref() }
"""


def check_that_it_is_undone(live, light_fuse, delay_ms):
    live.start("- dsh_row: {id: session-log-deepseek, config: {enabled: false}}")
    live.site.write("bomb.mjs", _BOMB % (live.cwd / "fuse", delay_ms))
    live.apply("- dsh_row: {id: bomb, plugin: bomb.mjs}")
    live.apply("- copy: {dest: '~/notes', content: kept}")
    live.log_in().session("busy", say(until=live.file("go").exists))
    light_fuse()

    undone = live.until(lambda: (now := live.status()).get("ready") and now["undone"], 90)
    live.go()
    live.until(lambda: live.model.finished("busy"))
    assert live.model.heard("busy", CONTINUE) >= 1 and live.model.prompts("busy") == ["busy"]
    assert undone["change"] == 2 and "error" not in undone
    shown = live.run("status").stdout
    assert "change 2 was undone" in shown and "keeps crashing" not in shown and "held" not in shown
    assert "the harness kept crashing after change 2" in live.run("history").stdout

    kept = "- dsh_row: {id: session-log-deepseek, config: {enabled: false}}\n- copy: {dest: '~/notes', content: kept}"
    assert live.apply(kept + "\n- dsh_row: {id: bomb, state: absent}")["changed"] == 0
    live.apply("- copy: {dest: '~/notes', content: later}")
    assert live.status()["undone"] is None
