"""What a library's import has put off still works when it is used."""

import subprocess
import sys

SCENE = """
import sys, types
import dshplay.cli, dshplay.language.jinja, jinja2, platform
assert "tempfile" not in sys.modules
cache = jinja2.FileSystemBytecodeCache(sys.argv[1])
environment = jinja2.Environment(loader=jinja2.DictLoader({"a": "{{ 'www.example.org' | urlize }}"}), bytecode_cache=cache)
print(environment.get_template("a").render(), platform.python_version())
assert type(sys.modules["tempfile"]) is types.ModuleType
"""


def test_the_modules_and_patterns_that_were_put_off_are_there_when_needed(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", SCENE, tmp_path], text=True)
    assert '<a href="https://www.example.org"' in output and "{}.{}.{}".format(*sys.version_info) in output
    assert len(list(tmp_path.iterdir())) == 1
