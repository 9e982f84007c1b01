"""Patches and images for a Helm release. Helm hands what it has rendered to a shell, which pipes it through us."""

from __future__ import annotations

import json
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..apply.converge import Request, load
from ..apply.kubectl import Kubectl
from ..errors import Failure
from .order import Step

NAME = "keelson"


@contextmanager
def offered(kubectl: Kubectl, is_helm_3: bool, step: Step) -> Iterator[tuple[list[str], dict[str, str]]]:
    """The flags and the environment for one call of Helm."""
    if not (step.patches or step.images):
        yield [], {}
        return
    with tempfile.TemporaryDirectory(prefix="keelson-") as name:
        scratch = Path(name)
        for pipe in ("rendered", "patched"):
            os.mkfifo(scratch / pipe)
        # A daemon, as Helm may fail before it renders.
        threading.Thread(target=_serve, args=(kubectl, step, scratch), daemon=True).start()
        try:
            yield _announced(is_helm_3, scratch)
        except Failure:
            if (scratch / "refusal").exists():
                raise Failure((scratch / "refusal").read_text()) from None
            raise


def _announced(is_helm_3: bool, scratch: Path) -> tuple[list[str], dict[str, str]]:
    (scratch / "script").write_text('cd "$(dirname "$0")"\ncat >rendered && cat patched && test ! -e refusal\n')
    if is_helm_3:
        return ["--post-renderer=sh", f"--post-renderer-args={scratch}/script"], {}
    # Helm 4 takes only plugins.
    command = {"platformCommand": [{"command": "sh", "args": [f"{scratch}/script"]}]}
    plugin = {"apiVersion": "v1", "type": "postrenderer/v1", "name": NAME, "version": "1.0.0", "runtime": "subprocess"}
    (scratch / NAME).mkdir()
    (scratch / NAME / "plugin.yaml").write_text(json.dumps({**plugin, "runtimeConfig": command}))
    return [f"--post-renderer={NAME}"], {"HELM_PLUGINS": str(scratch)}


def _serve(kubectl: Kubectl, step: Step, scratch: Path) -> None:
    texts = [{"name": "the chart", "text": (scratch / "rendered").read_text(encoding="utf-8")}]
    with (scratch / "patched").open("w", encoding="utf-8") as patched:
        try:
            request = Request(texts=texts, patches=step.patches, images=step.images, namespace=step.namespace)
            patched.writelines(f"---\n{json.dumps(item, ensure_ascii=False)}\n" for item in load(kubectl, request))
        except Failure as error:
            (scratch / "refusal").write_text(str(error))
