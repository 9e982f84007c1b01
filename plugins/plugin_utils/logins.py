"""What hosts' Pythons and sudo need of a module call."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

# The one for which the distribution packages `cryptography`. Ansible's search would take the newest.
SYSTEM_PYTHON = "/usr/bin/python3"
NO_PROMPT = "waiting for privilege escalation prompt"
SUDO_RS = (
    "Its sudo is sudo-rs, whose password prompt this Ansible does not know. Set ansible_become_exe: sudo.ws for the "
    "host, which is Ubuntu's name for the original sudo, or let the user sudo without a password."
)
REQUIRETTY = (
    "Its sudo wants a terminal (requiretty), which pipelining does not give. Take requiretty out of its sudoers, "
    "or set ansible_pipelining: false for the host, which is slower."
)


def with_system_python(variables: Mapping[str, Any], delegate: str | None) -> dict[str, Any]:
    """As if Ansible had searched and found that one, which saves a round trip. One that is set still wins."""
    if delegate:
        delegated = variables["ansible_delegated_vars"]
        return {
            **variables,
            "ansible_delegated_vars": {**delegated, delegate: with_system_python(delegated[delegate], None)},
        }
    if "ansible_interpreter_python_fallback" in variables:
        return dict(variables)
    facts = {**variables.get("ansible_facts", {}), "discovered_interpreter_python": SYSTEM_PYTHON}
    return {**variables, "ansible_facts": facts}


def lacks_python(result: Mapping[str, Any]) -> bool:
    """Whether the module never began, as the interpreter is missing or too old."""
    is_too_old = "SyntaxError" in _output(result) or "requires a minimum of Python" in str(result.get("msg"))
    return is_too_old or result.get("rc") == 127


def wants_terminal(result: Mapping[str, Any]) -> bool:
    return "must have a tty to run sudo" in _output(result)


def _output(result: Mapping[str, Any]) -> str:
    return f"{result.get('module_stdout', '')} {result.get('module_stderr', '')}"
