"""The types of settings. Each takes a value as people write it and returns one clean form.

A value that does not fit raises ValueError, whose text is the remedy.
"""

from __future__ import annotations

import base64
import codecs
import ipaddress
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Generic, TypeVar

import yaml

from ...module_utils import durations

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
LARGEST_FILE = 16 << 20
MOST_REMEDIES = 20
# CoreDNS forwards to no more.
MOST_UPSTREAMS = 15
DNS_NAME = r"(?=.{1,253}$)[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)*"
LABEL_WORD = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
LABEL_KEY = rf"([a-z0-9]([a-z0-9.-]{{0,251}}[a-z0-9])?/)?{LABEL_WORD}"
TAINT_EFFECTS = {effect.lower(): effect for effect in ("NoSchedule", "PreferNoSchedule", "NoExecute")}


@dataclass(frozen=True)
class Kind(Generic[T_co]):
    name: str
    parse: Callable[[Any], T_co]


def kind(name: str) -> Callable[[Callable[[Any], T]], Kind[T]]:
    return lambda parse: Kind(name, parse)


@kind("text")
def text(value: Any) -> str:
    if isinstance(value, dict | list):
        raise ValueError("Give text, not a list or a mapping.")
    found = json.dumps(value) if isinstance(value, bool) else "" if value is None else str(value)
    if "\0" in found:
        raise ValueError("Take the NUL character out.")
    if re.search("[\ud800-\udfff]", found):
        raise ValueError("It is not valid Unicode. Save the file as UTF-8.")
    return found


def _word(value: Any) -> str:
    return text.parse(value).strip()


def matching(name: str, pattern: str, remedy: str, fold: bool = False) -> Kind[str]:
    def parse(value: Any) -> str:
        word = _word(value).lower() if fold else _word(value)
        if not re.fullmatch(pattern, word, re.ASCII):
            raise ValueError(remedy)
        return word

    return Kind(name, parse)


def choice(*options: str) -> Kind[str]:
    return matching(" | ".join(options), "|".join(map(re.escape, options)), f"Use one of {', '.join(options)}.", True)


@kind("boolean")
def boolean(value: Any) -> bool:
    word = _word(value).lower()
    if word not in ("true", "yes", "on", "y", "1", "false", "no", "off", "n", "0"):
        raise ValueError("Use true or false.")
    return word in ("true", "yes", "on", "y", "1")


def integer(least: int = 0, most: int = 2**63 - 1) -> Kind[int]:
    def parse(value: Any) -> int:
        if not re.fullmatch(r"-?[0-9]{1,19}", _word(value)) or not least <= int(value) <= most:
            raise ValueError(f"Give a whole number from {least}" + (f" to {most}." if most < 2**63 - 1 else " up."))
        return int(value)

    return Kind("integer", parse)


@kind("duration")
def duration(value: Any) -> int:
    word = _word(value)
    return durations.seconds(f"{word}s" if word.isdigit() else word)


def duration_between(least: str, most: str) -> Kind[int]:
    def parse(value: Any) -> int:
        if not duration.parse(least) <= (seconds := duration.parse(value)) <= duration.parse(most):
            raise ValueError(f"Give a number with a unit, from {least} to {most}.")
        return seconds

    return Kind(duration.name, parse)


@kind("version")
def version(value: Any) -> str:
    word = _word(value).lower().removeprefix("v")
    if not re.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+(-[0-9a-z.]+)?", word):
        hint = " YAML reads two parts as a number, so that 1.40 becomes 1.4." if isinstance(value, float) else ""
        raise ValueError(f"Give a full version of three parts, such as 1.40.2.{hint}")
    return word


@kind("address")
def address(value: Any) -> str:
    try:
        return str(ipaddress.IPv4Address(_word(value)))
    except ValueError:
        raise ValueError("Give an IPv4 address, such as 192.0.2.10.") from None


@kind("CIDR")
def cidr(value: Any) -> str:
    try:
        written = ipaddress.IPv4Interface(_word(value))
    except ValueError:
        raise ValueError("Give an IPv4 range, such as 10.233.64.0/18.") from None
    return _network(written)


@kind("IPv6 address")
def address6(value: Any) -> str:
    try:
        return str(ipaddress.IPv6Address(_word(value).strip("[]")))
    except ValueError:
        raise ValueError("Give an IPv6 address, such as 2001:db8::10.") from None


@kind("IPv6 CIDR")
def cidr6(value: Any) -> str:
    try:
        return _network(ipaddress.IPv6Interface(_word(value)))
    except (ipaddress.AddressValueError, ipaddress.NetmaskValueError):
        raise ValueError("Give an IPv6 range, such as fd00:10:244::/112.") from None


@kind("CIDR")
def any_cidr(value: Any) -> str:
    return (cidr6 if ":" in _word(value) else cidr).parse(value)


def _network(written: ipaddress.IPv4Interface | ipaddress.IPv6Interface) -> str:
    if written.ip != written.network.network_address:
        raise ValueError(f"It has host bits set: write {written.network}.")
    return str(written.network)


@kind("CIDR or first-last")
def address_range(value: Any) -> str:
    written = "".join(text.parse(value).split())
    if "/" in written:
        return cidr.parse(written)
    start, _, end = written.partition("-")
    try:
        first, last = ipaddress.IPv4Address(start), ipaddress.IPv4Address(end or start)
    except ValueError:
        raise ValueError("Give IPv4 addresses as 192.0.2.200-192.0.2.250 or 192.0.2.192/27.") from None
    if first > last:
        raise ValueError(f"The range runs backwards: write {last}-{first}.")
    return f"{first}-{last}"


@kind("address[:port]")
def name_server(value: Any) -> str:
    written = text.parse(value).strip()
    if written.count(":") > 1:
        try:
            return str(ipaddress.IPv6Address(written.partition("%")[0]))
        except ValueError:
            raise ValueError("Give an address, such as 192.0.2.53 or 192.0.2.53:5353.") from None
    host, colon, number = written.partition(":")
    return address.parse(host) + (f":{port.parse(number)}" if colon else "")


@kind("list of address[:port]")
def name_servers(value: Any) -> list[str]:
    servers = list_of(name_server).parse(value)
    if len(servers) > MOST_UPSTREAMS:
        raise ValueError(f"Give at most {MOST_UPSTREAMS} servers.")
    return servers


@kind("DNS name")
def dns_name(value: Any) -> str:
    word = _word(value).lower().removesuffix(".")
    if not re.fullmatch(DNS_NAME, word):
        raise ValueError("Give a DNS name: letters, digits, hyphens and dots.")
    return word


@kind("name or address")
def name_or_address(value: Any) -> str:
    word = _word(value)
    try:
        return str(ipaddress.ip_address(word))
    except ValueError:
        return "*." + dns_name.parse(word[2:]) if word.startswith("*.") else dns_name.parse(word)


@kind("URL")
def url(value: Any) -> str:
    found = re.fullmatch(r"(https?://)([^\s/]\S*)", _word(value), re.IGNORECASE)
    if not found:
        raise ValueError("Give a URL that starts with https:// or http://.")
    if "@" in found[2].partition("/")[0]:
        raise ValueError("Give a URL without user and password. Logins go in download_servers.")
    return found[1].lower() + found[2].rstrip("/")


@kind("path on the host")
def host_path(value: Any) -> str:
    path = PurePosixPath(_word(value))
    if not path.is_absolute() or ".." in path.parts or len(path.parts) < 2 or re.search(r"[\x00-\x1f\\]", str(path)):
        raise ValueError("Give an absolute path below /, with no .., backslash or control character.")
    return str(path)


@kind("path on the controller")
def local_path(value: Any) -> str:
    return os.path.abspath(os.path.expanduser(_word(value)))


_searched: Sequence[str] = ()


def search_in(directories: Sequence[str]) -> None:
    """Where `source_path` looks for what the working directory lacks."""
    global _searched
    _searched = directories


@kind("file on the controller")
def source_path(value: Any) -> str:
    word = os.path.expanduser(_word(value))
    others = (os.path.join(directory, folder, word) for directory in _searched for folder in ("", "files", "templates"))
    return os.path.abspath(next(filter(os.path.exists, (word, *others)), word))


@kind("text, or {src: FILE}")
def content(value: Any) -> bytes:
    if not isinstance(value, dict):
        return text.parse(value).encode()
    if set(value) != {"src"}:
        raise ValueError("Give the text itself, or {src: FILE} for a file on the controller.")
    path = Path(source_path.parse(value["src"]))
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise ValueError(f"{path} is larger than the limit of {LARGEST_FILE >> 20} MiB.")
        return path.read_bytes()
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror}.") from None


@kind("PEM text, {src: FILE}, or a path on the host")
def pem_or_host_path(value: Any) -> bytes | str:
    if isinstance(value, str) and value.strip().startswith("/"):
        return host_path.parse(value)
    found = content.parse(_structured(value)).removeprefix(codecs.BOM_UTF8)
    if b"-----BEGIN " not in found:
        raise ValueError("Give PEM text, {src: FILE} for a file on the controller, or an absolute path on the host.")
    return b"".join(line + b"\n" for line in found.splitlines())


@kind("base64")
def secret_key(value: Any) -> str:
    word = _word(value)
    if not re.fullmatch(r"[A-Za-z0-9+/]{43}=", word):
        raise ValueError("Give 32 bytes in base64, as `head -c 32 /dev/urandom | base64` prints.")
    return base64.b64encode(base64.b64decode(word)).decode()


def _structured(value: Any) -> Any:
    """INI files and `-e name=value` deliver lists and mappings as text."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        try:
            # By way of JSON, as from an inventory: dates and keys become text.
            return json.loads(json.dumps(yaml.safe_load(value), default=str))
        except (yaml.YAMLError, TypeError, ValueError):
            raise ValueError("Write it as JSON or YAML.") from None
    return value


def _each(tasks: Iterable[tuple[str, Callable[[Any], T], Any]]) -> list[T]:
    """Parses every value, and raises with the remedies of all that do not fit, each after its place."""
    parsed, remedies = [], {}
    for place, parse, value in tasks:
        try:
            parsed.append(parse(value))
        except ValueError as remedy:
            remedies[f"{place}{remedy}"] = True
    if remedies:
        more = [f"And {len(remedies) - MOST_REMEDIES} more."] if len(remedies) > MOST_REMEDIES else []
        raise ValueError(" ".join([*list(remedies)[:MOST_REMEDIES], *more]))
    return parsed


def list_of(item: Kind[T], place: str = "") -> Kind[list[T]]:
    def parse(value: Any) -> list[T]:
        value = _structured(value)
        if isinstance(value, str):
            value = [word for word in value.split(",") if word.strip()]
        entries = enumerate(value if isinstance(value, list) else [value], 1)
        return _each((place.format(number), item.parse, entry) for number, entry in entries)

    return Kind(f"list of {item.name}", parse)


def numbered(item: Kind[T]) -> Kind[list[T]]:
    """A list whose errors say which entries are meant, for a setting whose value is never shown."""
    return list_of(item, "Entry {}: ")


anything: Kind[Any] = Kind("anything", lambda value: value)


def mapping_of(key: Kind[str], item: Kind[T]) -> Kind[dict[str, T]]:
    def parse(value: Any) -> dict[str, T]:
        value = _structured(value)
        if not isinstance(value, dict):
            raise ValueError("Give a mapping, such as {name: value}.")
        return dict(_each((f"At {name!r}: ", pair, (name, entry)) for name, entry in value.items()))

    def pair(given: tuple[Any, Any]) -> tuple[str, T]:
        return key.parse(given[0]), item.parse(given[1])

    return Kind("mapping" if item is anything else f"mapping of {key.name} to {item.name}", parse)


def record(title: str, fields: Mapping[str, Kind[Any]], *required: str) -> Kind[dict[str, Any]]:
    def parse(value: Any) -> dict[str, Any]:
        written = mapping.parse(value)
        if unknown := [repr(key) for key in written if key not in fields]:
            raise ValueError(f"It has the key {' and '.join(unknown)}. Known are {', '.join(fields)}.")
        given = {key: each for key, each in written.items() if each is not None and each != ""}
        values = _each((f"At {key!r}: ", fields[key].parse, each) for key, each in given.items())
        parsed = dict(zip(given, values, strict=True))
        if missing := [key for key in required if key not in parsed]:
            raise ValueError(f"Give {' and '.join(missing)}.")
        return parsed

    return Kind(title, parse)


@kind("list of address or CIDR")
def systemd_addresses(value: Any) -> list[str]:
    """As IPAddressAllow takes them, so spaces part them too."""
    words = [each for entry in list_of(text).parse(value) for each in entry.lower().split()]
    try:
        named = ("any", "localhost", "link-local", "multicast")
        return [each if each in named else str(ipaddress.ip_network(each, strict=False)) for each in words]
    except ValueError:
        raise ValueError("Give addresses, ranges, localhost or link-local.") from None


@kind("lines")
def lines(value: Any) -> list[str]:
    blocks = value if isinstance(value, list) else [value]
    return [line.rstrip() for block in blocks for line in text.parse(block).splitlines() if line.strip()]


@kind("flag")
def flag_name(value: Any) -> str:
    if not re.fullmatch(r"(--)?[A-Za-z0-9][\w.-]*", _word(value), re.ASCII):
        raise ValueError("Give the flag's name as the key and its value as the value.")
    return _word(value).removeprefix("--")


@kind("value or values")
def flag_values(value: Any) -> list[str]:
    return [text.parse(entry) for entry in (value if isinstance(value, list) else [value]) if entry is not None]


@kind("list of Name=true")
def feature_gates(value: Any) -> dict[str, bool]:
    value = _structured(value)
    if not isinstance(value, dict):
        value = dict(entry.partition("=")[::2] for entry in list_of(text).parse(value))
    return mapping_of(matching("gate", r"\w+", "Write each as Name=true or Name=false."), boolean).parse(value)


@kind("key=value:Effect")
def taint(value: Any) -> dict[str, str]:
    if isinstance(value, dict):
        value = f"{value.get('key')}={text.parse(value.get('value'))}:{value.get('effect')}"
    found = re.fullmatch(rf"(?P<key>{LABEL_KEY})(=(?P<value>{LABEL_WORD})?)?:(?P<effect>\w+)", _word(value), re.ASCII)
    if not found or found["effect"].lower() not in TAINT_EFFECTS:
        raise ValueError(f"Write each as key=value:Effect, with one of {', '.join(TAINT_EFFECTS.values())}.")
    valued = {"value": found["value"]} if found["value"] else {}
    return {"key": found["key"], **valued, "effect": TAINT_EFFECTS[found["effect"].lower()]}


port = integer(1, 65535)
mapping = mapping_of(text, anything)
flags = mapping_of(flag_name, flag_values)
file_name = matching("file name", r"\w[\w.-]{0,200}", "Give a file name: letters, digits, dots, - and _.")
label_key = matching("key", LABEL_KEY, "Give a key such as example.com/rack: an optional DNS prefix and a word.")
label_value = matching("value", f"({LABEL_WORD})?", "Give at most 63 letters, digits, dots, - and _.")
labels = mapping_of(label_key, label_value)
sha256 = matching("SHA-256", r"(sha256:)?[0-9a-f]{64}", "Give a SHA-256 digest: 64 hexadecimal digits.", True)
