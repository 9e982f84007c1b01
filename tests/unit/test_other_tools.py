"""The collection before other judges: the hosts' oldest Python, ansible-test, Galaxy's importer and ansible-builder."""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import ansible_test
import pytest

from lab import pythons

pytestmark = pytest.mark.slow
CHECKOUT = Path(__file__).parents[2]
OF_HOST_CODE = ("apply", "approval", "backup", "certificate", "decoder", "proxy", "sealing", "status")
# These checks get pip from a server of Ansible's own, and no package index can stand in for that.
FETCH_PIP = ("ansible-doc", "changelog", "import", "pep8", "pylint", "runtime-metadata", "validate-modules", "yamllint")
CHECKERS = (
    *("3.11", f"ansible-core=={version('ansible-core')}", "antsibull-docs-parser==1.0.0", "voluptuous==0.15.2"),
    *("pylint==3.3.7", "pycodestyle==2.13.0", "yamllint==1.37.1"),
)
SANITY = Path(ansible_test.__file__).with_name("_util") / "controller/sanity"
JUDGES = ("3.13", "ansible-core==2.21.5", "galaxy-importer==0.4.44", "ansible-builder==3.2.0")


def run(programs, *words, cwd=CHECKOUT, statuses=(0,), **env):
    own = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    done = subprocess.run(
        [programs / words[0], *words[1:]],
        cwd=cwd,
        env={**own, "PATH": f"{programs}:{os.environ['PATH']}", **env},
        input="",
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode in statuses, done.stdout[-20000:]
    return done.stdout


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    directory = tmp_path_factory.mktemp("built")
    run(Path(sys.executable).parent, "ansible-galaxy", "collection", "build", "--output-path", directory)
    return next(directory.iterdir())


@pytest.fixture
def installed(tarball, tmp_path):
    run(Path(sys.executable).parent, "ansible-galaxy", "collection", "install", tarball, "-p", tmp_path, cwd=tmp_path)
    return tmp_path / "ansible_collections/keelson/k8s"


def test_the_hosts_code_passes_its_tests_on_python_3_9_with_the_oldest_cryptography():
    programs = pythons.environment("3.9", "cryptography==3.4.8", "pytest==8.4.2", "hypothesis==6.141.1", "PyYAML")
    run(programs, "pytest", "-q", "-p", "no:cacheprovider", *(f"tests/unit/test_{name}.py" for name in OF_HOST_CODE))
    every = CHECKOUT.glob("plugins/module_utils/**/*.py")
    names = [".".join(path.relative_to(CHECKOUT).with_suffix("").parts) for path in every]
    run(programs, "python", "-c", "".join(f"import {name}\n" for name in names))


def test_those_of_ansible_tests_sanity_checks_pass_that_download_nothing(installed):
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    skipped = (f"--skip-test={name}" for name in FETCH_PIP)
    run(Path(sys.executable).parent, "ansible-test", "sanity", "--local", f"--python={python}", *skipped, cwd=installed)


def test_the_checkers_behind_four_of_the_other_checks_find_nothing(installed):
    programs = pythons.environment(*CHECKERS)
    sources = [str(path.relative_to(installed)) for path in sorted(installed.glob("plugins/**/*.py"))]

    def check(*words):
        paths = (installed.parents[2], SANITY / "validate-modules", SANITY / "pylint/plugins")
        env = {"PYTHONPATH": ":".join(map(str, paths)), "ANSIBLE_COLLECTIONS_PATH": str(paths[0])}
        env["PYTHONWARNINGS"] = "ignore"
        return run(programs, *words, cwd=installed, statuses=(0, 3), **env)

    ignored = ",".join((SANITY / "pep8/current-ignore.txt").read_text().split())
    check("pycodestyle", "--max-line-length=160", f"--ignore={ignored}", *sources)
    written = [str(path.relative_to(installed)) for path in installed.rglob("*.yml")]
    assert not json.loads(check("python", SANITY / "yamllint/yamllinter.py", *written, *sources))["messages"]
    options = (f"--rcfile={SANITY}/pylint/config/collection.cfg", "--msg-template={path} pylint:{symbol}")
    found = {
        line for line in check("pylint", "--exit-zero", *options, *sources).splitlines() if line.startswith("plugins/")
    }
    for folder, kind in {"modules": "module", **{each: each for each in ("callback", "inventory", "lookup")}}.items():
        options = (
            "--format=json",
            "--arg-spec",
            "--collection",
            "ansible_collections/keelson/k8s",
            "--plugin-type",
            kind,
        )
        plugins = (path for path in sources if path.startswith(f"plugins/{folder}/"))
        reports = json.loads(check("python", SANITY / "validate-modules/validate.py", *options, *plugins))
        found |= {f"{path} validate-modules:{each['code']}" for path in reports for each in reports[path]["errors"]}
    lines = (installed / "tests/sanity/ignore-2.19.txt").read_text().splitlines()
    assert not (differing := found ^ {line.partition(" #")[0] for line in lines if "no-assert" not in line}), "\n".join(
        sorted(differing)
    )


def test_galaxys_importer_accepts_the_tarball_once_it_names_a_repository(installed, tmp_path):
    """Galaxy demands one, and the collection has no public one yet."""
    for name in ("MANIFEST.json", "FILES.json"):
        (installed / name).unlink()
    (installed / "galaxy.yml").write_text((CHECKOUT / "galaxy.yml").read_text() + "repository: https://example.com\n")
    run(Path(sys.executable).parent, "ansible-galaxy", "collection", "build", installed, cwd=tmp_path)
    (tarball,) = tmp_path.glob("*.tar.gz")
    # `make lint` runs ansible-lint.
    (tmp_path / "importer.cfg").write_text("[galaxy-importer]\nRUN_ANSIBLE_LINT = False\n")
    words = ("python", "-m", "galaxy_importer.main", tarball)
    said = run(
        pythons.environment(*JUDGES), *words, cwd=tmp_path, GALAXY_IMPORTER_CONFIG=str(tmp_path / "importer.cfg")
    )
    assert "Importer processing completed successfully" in said and "ERROR" not in said, said


def test_ansible_builder_finds_what_an_execution_environment_needs(installed):
    said = run(pythons.environment(*JUDGES), "ansible-builder", "introspect", installed.parents[2])
    assert "kubernetes" in said and "openssh-clients" in said
