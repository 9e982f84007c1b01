"""Hand kube_apply the files and templates that lie on the controller, as texts."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.template import trust_as_template

from ..module_utils import download
from ..module_utils.apply import sources
from ..module_utils.apply.options import listed
from ..module_utils.errors import Failure
from ..plugin_utils.actions import Action, Result
from ..plugin_utils.addons.local import KUSTOMIZATIONS

# As the template module and kubernetes.core take them.
JINJA_OPTIONS = (
    *(f"{part}_{end}_string" for part in ("block", "variable", "comment") for end in ("start", "end")),
    *("trim_blocks", "lstrip_blocks", "newline_sequence"),
)


class ActionModule(Action):
    _supports_async = True

    def act(self) -> Result:
        arguments = dict(self._task.args)
        paths, templates = listed(arguments.pop("src", None)), listed(arguments.pop("template", None))
        # A set is removed by its record, also when its files are gone.
        if not (arguments.get("state") == "absent" and arguments.get("set_name")):
            urls = [each for each in paths if "://" in str(each)]
            texts = [text for each in paths if each not in urls for text in self._files(each)]
            texts += map(self._rendered, templates)
            arguments["texts"] = [*listed(arguments.get("texts")), *texts]
            if urls:
                arguments["urls"] = [*listed(arguments.get("urls")), *urls]
        return dict(
            self._execute_module(
                "keelson.k8s.kube_apply", arguments, task_vars=self.task_vars, wrap_async=bool(self._task.async_val)
            )
        )

    def _files(self, given: Any) -> Iterator[dict[str, str]]:
        found = self._found("src", "files", given, " For a file on the host, use files.")
        if any((found / name).is_file() for name in KUSTOMIZATIONS):
            raise Failure(f"src: {found} holds a kustomization. Copy it to the host, and name it in kustomize.")
        for path in sources.manifest_files(found):
            yield {"name": str(path), "text": self._text(path)}

    def _rendered(self, given: Any) -> dict[str, str]:
        options = dict(given) if isinstance(given, dict) else {"path": given}
        path = self._found("template", "templates", options.pop("path", None))
        if unknown := sorted(set(options) - set(JINJA_OPTIONS)):
            raise Failure(f"template: {path} has {', '.join(unknown)}. Known are path, {', '.join(JINJA_OPTIONS)}.")
        roots = [*self.task_vars.get("ansible_search_path", ()), self._loader.get_basedir(), path.parent]
        templar = self._templar.copy_with_new_env(
            searchpath=[os.path.join(root, folder) for root in roots for folder in ("templates", "")],
            available_variables={"ansible_managed": "Ansible managed", **self.task_vars},
        )
        try:
            text = templar.template(trust_as_template(self._text(path)), escape_backslashes=False, overrides=options)
        except (AnsibleError, TypeError, ValueError) as error:
            raise Failure(f"Cannot render {path}: {error}") from None
        # A template that is one expression gives its value.
        if not isinstance(text, str):
            text = "\n".join(json.dumps(each, default=str) for each in listed(text))
        return {"name": str(path), "text": text}

    def _found(self, option: str, folder: str, given: Any, advice: str = "") -> Path:
        if not isinstance(given, str) or not given.strip():
            raise Failure(f"{option} needs the path of a file on the controller.")
        try:
            return Path(self._find_needle(folder, given))  # type: ignore[no-untyped-call]
        except AnsibleError as error:
            searched = str(error).partition(" on the Ansible Controller")[0]
            raise Failure(f"{option}: {searched}\nThose are on the controller.{advice}") from None

    def _text(self, path: Path) -> str:
        try:
            # Decrypted, if it is in a vault.
            plain = self._loader.get_real_file(str(path))
        except AnsibleError as error:
            raise Failure(f"Cannot read {path}: {error}") from None
        try:
            with open(plain, "rb") as stream:
                return sources.decoded(str(path), stream.read(download.LARGEST_TEXT + 1))
        finally:
            self._loader.cleanup_tmp_file(plain)
