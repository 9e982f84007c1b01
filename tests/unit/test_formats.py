import codecs
import json
import os
import re
import subprocess
import tomllib

import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ansible_collections.keelson.k8s.plugins.plugin_utils.components import formats

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)
AWKWARD = [
    "",
    ";",
    "a b",
    "it's",
    '"',
    "\\",
    "end\\",
    "%h",
    "$HOME",
    "${HOME}",
    "#",
    "\n[Service]\r\n",
    "\x7f\x85é😀\u2028",
]
texts = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=20)
values = st.recursive(
    texts | st.booleans() | st.integers(-(2**63), 2**63 - 1),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
tables = st.dictionaries(texts, values, max_size=3)


def as_systemd_reads(line):
    """By systemd.syntax(7) and systemd.service(5). No specifier or variable may be left to expand."""
    _, *words = line.split(" \\\n    ")
    for word in words:
        assert re.fullmatch(r'"([^"\\%$\0-\x1f]|\\["\\]|\\x[0-9a-f]{2}|%%|\$\$)*"', word)
    return [codecs.escape_decode(w[1:-1].encode())[0].decode().replace("%%", "%").replace("$$", "$") for w in words]


@seeded
@given(tables)
@example({text: {text: [text, {text: text}], "empty": {}} for text in AWKWARD})
def test_any_table_survives_toml(table):
    assert tomllib.loads(formats.as_toml(table)) == table


@seeded
@given(tables)
@example({text: text for text in [*AWKWARD, "\x9f\ufeff\uffff", "no", "1.10"]})
def test_any_table_survives_yaml(table):
    written = formats.as_yaml(table)
    assert yaml.safe_load(written) == json.loads(written) == table


@seeded
@given(st.lists(texts, max_size=4))
def test_any_word_survives_a_command_line(words):
    assert as_systemd_reads(formats.command("/bin/true", *words)) == words


def test_systemd_itself_finds_one_command_and_nothing_to_complain_of(tmp_path):
    unit = tmp_path / "awkward.service"
    environment = formats.quoted("A=" + "".join(AWKWARD))
    unit.write_text(f"[Service]\nEnvironment={environment}\nExecStart={formats.command('/bin/true', *AWKWARD)}\n")
    verify = ["systemd-analyze", "verify", "--man=no", unit]
    done = subprocess.run(verify, capture_output=True, text=True, env={**os.environ, "SYSTEMD_LOG_LEVEL": "info"})
    assert done.returncode == 0 and "awkward" not in done.stderr, done.stderr


def test_a_later_layer_replaces_repeats_or_removes_a_flag():
    ours, theirs = {"a": "1", "b": 2, "c": "3"}, {"a": ["x", "y z"], "c": []}
    assert formats.arguments(ours, theirs) == ["--a=x", "--a=y z", "--b=2"]


def test_a_components_own_gates_beat_the_common_ones():
    assert formats.gates({"B": True, "A": True}, {"B": False}) == {"feature-gates": "A=true,B=false"}
    assert formats.gates({}, {}) == {}
