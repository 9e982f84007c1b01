"""Take secrets out of units, journals and events, which are to be sent to others.

Any flag or variable may hold one. So a value stays only if it is known to be harmless, by its name or by its form.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import unquote

from ..addons import masking

HIDDEN = masking.HIDDEN
SECRET_NAME = re.compile(r"pass(?:w|ph|\b|_)|pwd|secret|token|credential|key(?![a-z])|authorization(?!-)|cookie", re.I)
PLAIN_NAME = re.compile(
    r"name|hostname-override|cloud-provider|[a-z-]+-mode|(en|dis)able-admission-plugins|feature-gates|controllers"
    r"|tls-(min-version|cipher-suites)|cipher-suites|initial-cluster-state|cluster-name|log-level"
    r"|kubelet-preferred-address-types|requestheader-[a-z-]+|service-account-issuer|api-audiences|node-labels|path",
    re.I,
)
_PATH = r"/(?:etc|var|run|opt|usr|srv|mnt|dev|proc|sys|data)(?:/[\w.@-]+)*/?"
_NUMBER = r"[\d.]{1,12}|(?:[\d.]+(?:[mn]?s|[mh%]|[KMG]i?))+|\d+-\d+"
_ADDRESS = r"(?:\d+\.){3}\d+(?:[:/]\d+)?|[\da-f]*:[\da-f]*:[\da-f:]*(?:/\d+)?|(?:[\w.-]+=)?\w+://[\w.:\[\]-]+/?"
_FORM = f"(?:|true|false|{_PATH}|{_NUMBER}|{_ADDRESS})"
PLAIN_FORM, SAFE_FORM = re.compile(f"{_FORM}(?:,{_FORM})*"), re.compile(f"|true|false|{_PATH}")

_IN_QUOTES = r'(?:[^"\\\n]|\\.)*'
_NAME = r"--[A-Za-z][\w.-]*|[A-Z][A-Z\d_]{2,}"
# Each has the groups name and value.
ASSIGNMENTS = [
    re.compile(pattern)
    for pattern in (
        rf'"(?P<name>{_NAME})=(?P<value>{_IN_QUOTES})"',
        rf'(?<![\w"-])(?P<name>{_NAME})="(?P<value>{_IN_QUOTES})"',
        rf'(?<![\w"-])(?P<name>{_NAME})=(?P<value>[^\s"]+)',
        # As etcd logs its environment, the kubelet a container, and Go a flag that it cannot read.
        rf'"variable-name":"(?P<name>\w+)","variable-value":"(?P<value>{_IN_QUOTES})"',
        r"EnvVar\{Name:(?P<name>[^,]*),Value:(?P<value>.*?),ValueFrom:",
        rf'invalid (?:argument|value) "(?P<value>{_IN_QUOTES})" for (?:flag )?"?(?P<name>[\w.-]+)',
    )
]
# Each has the group value.
SECRETS = [
    re.compile(pattern)
    for pattern in (
        r"(?s)(?P<value>-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*KEY-----|\Z))",
        r"(?P<value>AGE-SECRET-KEY-1\w+|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|LS0tLS1CRUdJTi[\w+/=]+)",
        r"(?<![\w.-])[a-z0-9]{6}\.(?P<value>[a-z0-9]{16})(?![\w-]|\.\w)",
        r"(?:Bearer|Basic) (?P<value>[\w.+/~=-]{8,})",
        r"://(?P<value>[^/\s]+)@",
        r"://[^\s\"'?]+\?(?P<value>[^\s\"'\\]+)",
        r"(?i)(?:password|passwd|secret|token|(?:access|api|secret)[_-]?key)\\?\"?"
        r"(?:=|\": ?|: (?=\"))\\?\"?(?P<value>[^\s\"\\]+)",
        # What a probe or a hook has printed.
        rf'\b(?:output|probeOutput|execCommand)="(?P<value>{_IN_QUOTES})"',
        r"(?s)\b(?:output|probeOutput)=<\n(?P<value>.*?)(?:\n(?:[^\n]*?\]:)? +>(?!\S)|\Z)",
        # A container's command, as the kubelet and the runtime quote it.
        r"\b(?:(?:execCommand|cmd|command)=|hook \()\[(?P<value>.*)\]",
        r"\b(?:Command|Args):\[(?P<value>.+?)\],(?=[A-Z}])",
        r"\b(?:command|exec:) \\*[\"'](?P<value>.*)[\"'](?=: | exited with| timed out)",
    )
]


def redacted(text: str) -> str:
    def hide(found: re.Match[str]) -> str:
        if "name" in found.re.groupindex and is_plain(found["name"], found["value"]):
            return found[0]
        return text[found.start() : found.start("value")] + HIDDEN + text[found.end("value") : found.end()]

    for pattern in (*SECRETS, *ASSIGNMENTS):
        text = pattern.sub(hide, text)
    return text


def is_plain(name: str, value: str) -> bool:
    if PLAIN_NAME.fullmatch(name.removeprefix("--")):
        return True
    return bool((SAFE_FORM if SECRET_NAME.search(name) else PLAIN_FORM).fullmatch(value))


def given_in(text: str) -> Iterator[str]:
    """The values of flags and variables that `redacted` hides. A program may repeat them in words of its own."""
    for found in (found for pattern in ASSIGNMENTS[:3] for found in pattern.finditer(text)):
        if not is_plain(found["name"], found["value"]):
            yield from pieces(found["value"].replace('\\"', '"').replace("\\\\", "\\").replace("%%", "%"))


def pieces(value: str) -> Iterator[str]:
    """The value, and the password if it is a URL with one."""
    yield value
    for password in re.findall(r"://[^/:\s]*:([^/\s]+)@", value):
        yield from (password, unquote(password))
