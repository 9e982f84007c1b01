"""A release's values files. They travel as text, so they mean what Helm takes them to mean."""

from __future__ import annotations

from pathlib import Path

from ansible.errors import AnsibleError
from ansible.parsing.vault import VaultLib, VaultSecretsContext, is_encrypted

from ....module_utils.addons.order import ValuesFile
from ....module_utils.errors import Failure
from .. import local
from ..base import Template


def read(path: str, template: Template) -> ValuesFile:
    """Only a .j2 file is a template: values often hold Helm's own {{ }}."""
    text = local.read_text(Path(path))
    if is_encrypted(text):
        text = _decrypted(path, text)
    elif path.endswith(".j2"):
        text = template(path)
    documents = local.objects(path, text)
    if not all(isinstance(document, dict) for document in documents):
        raise Failure(f"{path} holds no values: it is not a mapping.")
    # A checkout with other line ends would otherwise upgrade the release, and run its hooks.
    return ValuesFile(text.replace("\r\n", "\n"), documents)


def _decrypted(path: str, text: str) -> str:
    if path.endswith(".j2"):
        raise Failure(f"{path} is both encrypted and a template. Keep its secrets in encrypted variables.")
    context = VaultSecretsContext.current(optional=True)
    try:
        return str(VaultLib(context.secrets if context else []).decrypt(text).decode("utf-8-sig"))
    except (AnsibleError, UnicodeDecodeError):
        raise Failure(f"Cannot decrypt {path}. Give its password, as with --ask-vault-pass.") from None
