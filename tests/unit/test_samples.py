"""What ships beside the code: sample inventories, generated pages, and the documentation in plugins."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from ansible_collections.keelson.k8s.plugins.plugin_utils.cluster import hosts
from docs import generate
from tests.unit.fleet import Fleet

CHECKOUT = generate.CHECKOUT
# Members of etcd, and the nodes without a taint.
SAMPLES = {
    "single": (["node1"], ["node1"]),
    "ha": (["cp1", "cp2", "cp3"], ["w1", "w2"]),
    "separate-etcd": (["etcd1", "etcd2", "etcd3"], ["w1"]),
    "ini": (["node1", "node2", "node3"],) * 2,
}


def ansible(program, *words):
    return subprocess.run(
        [Path(sys.executable).with_name(f"ansible-{program}"), *words],
        cwd=CHECKOUT,
        env={**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(CHECKOUT / "collections")},
        input="",
        capture_output=True,
        text=True,
        check=True,
    ).stdout


def loaded(path):
    inventory, fleet = json.loads(ansible("inventory", "--inventory", path, "--list")), Fleet("cp1")
    fleet.groups, fleet.seen = {}, {}

    def members(name):
        group = inventory.get(name, {})
        return [*group.get("hosts", ()), *(host for child in group.get("children", ()) for host in members(child))]

    for name, variables in inventory["_meta"]["hostvars"].items():
        groups = [group for group in hosts.GROUPS if name in members(group)]
        fleet.add(name, *groups, address=variables["ansible_host"], **variables)
    return fleet


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_sample_gives_the_cluster_that_it_describes(sample):
    fleet = loaded(f"inventory/{sample}")
    outcome = fleet.plan()
    [registering] = outcome.steps["register"].values()
    untainted = [node["name"] for node in registering["nodes"] if not node["taints"]]
    assert (outcome.work["etcd_bootstrap"], untainted) == SAMPLES[sample]
    assert not outcome.warnings
    given = {name for variables in fleet.variables.values() for name in variables if not name.startswith("ansible_")}
    assert given <= set(hosts.all_declarations())


def test_the_generated_files_are_current():
    stale = [str(path) for path, text in generate.outputs().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "Run `make docs`."


def test_ansible_doc_reads_every_module():
    names = sorted(f"keelson.k8s.{path.stem}" for path in (CHECKOUT / "plugins/modules").glob("*.py"))
    found = json.loads(ansible("doc", "--json", *names))
    assert [name for name in names if found[name]["doc"]["short_description"]] == names


def test_ansible_docs_list_sets_the_three_public_modules_apart():
    listed = json.loads(ansible("doc", "--json", "--list", "keelson.k8s"))
    public = {
        name.removeprefix("keelson.k8s.") for name, words in listed.items() if not words.startswith("(Internal) ")
    }
    assert public == {"certificate", "etcd_snapshot", "kube_apply"}
    assert public == {path.stem for path in CHECKOUT.glob("plugins/modules/[!_]*.py")}


def test_ansible_doc_shows_every_setting_under_its_role():
    found = json.loads(
        ansible("doc", "--json", "--type=role", *(f"keelson.k8s.{r}" for r in os.listdir(CHECKOUT / "roles")))
    )
    shown = {name for role in found.values() for name in role["entry_points"]["settings"]["options"]}
    assert shown == set(hosts.all_declarations())


def test_the_built_collection_holds_nothing_of_its_development(tmp_path):
    ansible("galaxy", "collection", "build", "--output-path", tmp_path)
    with tarfile.open(next(tmp_path.iterdir())) as built:
        names = set(built.getnames())
    assert {"playbooks/cluster.yml", "plugins/plugin_utils/checksums.tsv", "docs/settings.md"} <= names
    assert not names & {
        "bench",
        "conformance",
        "lab",
        "tools",
        "tests/unit",
        "tests/authorities.py",
        "collections",
        "extensions",
        "docs/generate.py",
        ".venv",
    }
