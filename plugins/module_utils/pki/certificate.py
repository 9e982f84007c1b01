"""Keep a CA, a certificate or a kubeconfig as requested, and say why it had to change."""

from __future__ import annotations

import datetime
import grp
import ipaddress
import os
import pwd
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import durations, files
from ..durations import DAY
from ..errors import Failure
from . import kubeconfig, pem

if TYPE_CHECKING:
    from .x509 import Certificate, Key

LONGEST_LIFE = 36500 * DAY
KINDS = ("ca", "leaf", "kubeconfig")
KEY_TYPES = ("ecdsa-p256", "rsa-2048", "rsa-4096")
DNS_NAME = re.compile(r"(\*\.)?([a-z0-9_-]{1,63}\.)*(?![0-9]+$)[a-z0-9_-]{1,63}")
# As OpenSSL takes and prints them.
SAN_PREFIX = re.compile(r"\s*(DNS|IP)(?: Address)?\s*:", re.IGNORECASE)


@dataclass(frozen=True)
class Request:
    """Checked and brought to one spelling when made, so a request rebuilt from its JSON is equal to it."""

    kind: str
    path: str
    common_name: str
    key_path: str | None = None
    organizations: Sequence[str] = ()
    sans: Sequence[str] = ()
    usages: Sequence[str] = ()
    ca_path: str | None = None
    ca_key_path: str | None = None
    lifetime: int = 365 * DAY
    renew_before: int = 30 * DAY
    key_type: str = "ecdsa-p256"
    owner: str | None = None
    group: str | None = None
    server: str | None = None
    cluster_name: str | None = None
    user_name: str | None = None
    self_signed: bool = False
    # Unset, 0644 for a certificate and 0600 for what holds a key.
    mode: int | None = None
    key_mode: int | None = None
    # The certificate's file also holds the intermediate CAs that lead to the root.
    with_chain: bool = False
    # Also reissue for another lifetime or key type, and with a new key for another type or issuer.
    exact: bool = False
    # While the CA's file holds several, be signed by the oldest, which every client trusts.
    oldest_issuer: bool = False

    def __post_init__(self) -> None:
        embedded = self.kind == "kubeconfig"
        settled = {
            "path": str(self.path),
            "key_path": None if embedded else str(self.key_path or _key_beside(self.path)),
            "ca_path": self.ca_path and str(self.ca_path),
            "ca_key_path": self.ca_path and str(self.ca_key_path or _key_beside(self.ca_path)),
            "organizations": tuple(sorted(set(self.organizations))),
            "sans": tuple(sorted({_plain_san(san) for san in self.sans})),
            "usages": tuple(sorted(set(self.usages or (["client"] if embedded else [])))),
        }
        for name, value in settled.items():
            object.__setattr__(self, name, value)
        if problems := list(_problems(self)):
            raise Failure(f"Cannot make {self.path}: {'; '.join(problems)}.")


@dataclass(frozen=True)
class Outcome:
    """`before` and `after` hold public properties only."""

    changed: bool
    reasons: list[str]
    before: dict[str, Any]
    after: dict[str, Any]


@dataclass(frozen=True)
class _Pair:
    """What a certificate file and its key file hold. During a rotation a CA's file holds several certificates."""

    bundle: list[Certificate]
    key: Key | None
    certificate: Certificate | None  # the one that belongs to the key
    config: kubeconfig.Kubeconfig | None = None


def seconds(duration: str) -> int:
    try:
        return durations.seconds(duration)
    except ValueError as remedy:
        raise Failure(f"{duration!r} is not a duration. {remedy}") from None


def reasons(request: Request) -> list[str]:
    """Why `ensure` would act, or stop. Reads only."""
    own, ca = _read(request)
    return [*_issue_reasons(request, own, ca), *_rewrite_reasons(request, own, ca), *_access_reasons(request)]


def runs_out(request: Request) -> bool:
    """Whether the certificate is there, and ends within `renew_before`."""
    if not (found := _read(request)[0].certificate):
        return False
    from . import x509

    return (x509.validity(found)[1] - _now()).total_seconds() <= request.renew_before


def ensure(request: Request, check: bool = False) -> Outcome:
    own, ca = _read(request)
    issue, rewrite = list(_issue_reasons(request, own, ca)), list(_rewrite_reasons(request, own, ca))
    why = [*issue, *rewrite, *_access_reasons(request)]
    before = _properties(request, own)
    if not why:
        return Outcome(False, [], before, before)
    if issue and request.kind == "ca":
        _refuse_to_replace_ca(request, own, ca)
    # In check mode the CA and the owner may be the work of earlier tasks.
    if issue and request.ca_path and (not check or os.path.exists(request.ca_path)):
        _refuse_unfit_signer(request, ca)
    if check:
        return Outcome(True, why, before, _predicted(request, before, ca, bool(issue)))
    if _user_id(request.owner) == -1 or _group_id(request.group) == -1:
        unknown = f"user {request.owner}" if _user_id(request.owner) == -1 else f"group {request.group}"
        raise Failure(f"Cannot make {request.path}: this host has no {unknown}. Create it first.")
    if issue or rewrite:
        _write(request, own, ca, bool(issue))
    for path, mode in _modes(request).items():
        files.set_access(path, mode, request.owner, request.group)
    return Outcome(True, why, before, _properties(request, _read(request)[0]))


def as_san(name: str) -> str:
    """The one spelling of an IP address or a DNS name, and nothing for any other text."""
    try:
        return str(ipaddress.ip_address(name.strip().strip("[]")))
    except ValueError:
        name = name.strip().lower().removesuffix(".")
    return name if len(name) <= 253 and DNS_NAME.fullmatch(name) else ""


def _key_beside(path: str) -> str:
    return os.path.splitext(path)[0] + ".key"


def _plain_san(san: str) -> str:
    prefix = SAN_PREFIX.match(san)
    if not (name := as_san(san[prefix.end() :] if prefix else san)):
        raise Failure(
            f"The SAN {san[:300]!r} is neither an IP address nor a DNS name. Leave out scheme, port, prefix length "
            "and any type but DNS: or IP:, and write an international name in its xn-- form."
        )
    actual = "DNS" if DNS_NAME.fullmatch(name) else "IP"
    if prefix and prefix[1].upper() != actual:
        raise Failure(f"The SAN {san!r} has the wrong type, so no client would match it. Write {actual}:{name}.")
    return name


def _problems(request: Request) -> Iterator[str]:
    if request.kind not in KINDS:
        yield f"kind is {request.kind!r}, not one of {', '.join(KINDS)}"
    if request.key_type not in KEY_TYPES:
        yield f"key_type is {request.key_type!r}, not one of {', '.join(KEY_TYPES)}"
    if not set(request.usages) <= {"server", "client"}:
        yield f"usages are {_listed(request.usages)}, but only server and client are known"
    for name in (request.common_name, *request.organizations):
        if not 0 < len(name.encode()) <= 64:
            yield f"a common name or organization has 1 to 64 bytes, and {name[:100]!r} has not"
    if not 0 <= request.renew_before < request.lifetime <= LONGEST_LIFE:
        yield (
            f"lifetime ({request.lifetime} s) must be longer than renew_before ({request.renew_before} s) "
            "and at most 100 years"
        )
    if request.kind == "ca" and (request.sans or request.usages):
        yield "a CA takes no sans or usages"
    if request.self_signed and request.ca_path:
        yield "self_signed and ca_path exclude each other"
    if request.kind == "leaf" and not (request.ca_path or request.self_signed):
        yield "ca_path must name the CA that signs it, or self_signed be true"
    if request.kind == "kubeconfig" and not request.ca_path:
        yield "ca_path must name the CA that signs it"
    if request.kind == "kubeconfig" and request.key_mode is not None:
        yield "a kubeconfig holds its key, so it takes mode and no key_mode"
    if request.kind == "kubeconfig" and not (request.server or "").startswith("https://"):
        yield f"server is {request.server!r}, not a URL that starts with https://"
    written = [os.path.realpath(path) for path in (request.path, request.key_path) if path]
    signing = [os.path.realpath(path) for path in (request.ca_path, request.ca_key_path) if path]
    if len(set(written) - set(signing)) < len(written):
        yield "the certificate and its key each need a file of their own, apart from the CA's"


def _read(request: Request) -> tuple[_Pair, _Pair]:
    """The requested pair and its CA's, as they are on disk."""
    trusted, signing = _content(request.ca_path), _content(request.ca_key_path)
    keys = pem.blocks(signing.decode(errors="replace"), pem.PRIVATE_KEY) if request.oldest_issuer else []
    pairs = (_pair(trusted, key.encode()) for key in keys)
    ca = next((each for each in pairs if each.bundle[:1] == [each.certificate]), None) or _pair(trusted, signing)
    if request.kind != "kubeconfig":
        return _pair(_content(request.path), _content(request.key_path)), ca
    config = kubeconfig.parse(_content(request.path))
    return (_pair(config.certificate, config.key, config) if config else _Pair([], None, None)), ca


def _content(path: str | None) -> bytes:
    return Path(path).read_bytes() if path and os.path.exists(path) else b""


def _pair(certificates: bytes, key_pem: bytes, config: kubeconfig.Kubeconfig | None = None) -> _Pair:
    if not certificates and not key_pem:
        return _Pair([], None, None, config)  # so a blank host can be asked before it has `cryptography`
    from . import x509

    bundle, key = x509.parse_certificates(certificates), x509.parse_key(key_pem)
    return _Pair(bundle, key, x509.certificate_of(key, bundle), config)


def _issue_reasons(request: Request, own: _Pair, ca: _Pair) -> Iterator[str]:
    if not own.bundle:
        yield "the file is unreadable" if os.path.exists(request.path) else "the file is missing"
        return
    if not own.certificate:
        yield "the key does not match the certificate" if own.key else "the key is missing or unreadable"
        return
    from . import x509

    has = x509.describe(own.certificate)
    if (has["common_name"], has["organizations"]) != (request.common_name, list(request.organizations)):
        wanted = _subject(request.common_name, request.organizations)
        yield f"the subject is {_subject(has['common_name'], has['organizations'])}, not {wanted}"
    if request.kind == "ca":
        if not x509.is_ca(own.certificate):
            yield "the certificate is not a CA's"
    else:
        if has["sans"] != list(request.sans):
            yield f"the SANs are {_listed(has['sans'])}, not {_listed(request.sans)}"
        if has["usages"] != list(request.usages):
            yield f"the usages are {_listed(has['usages'])}, not {_listed(request.usages)}"
    if request.self_signed and not x509.is_issued_by(own.certificate, own.certificate):
        yield f"the issuer is {has['issuer']}, not the certificate itself"
    elif request.ca_path:
        issuers = [ca.certificate] if ca.certificate else ca.bundle
        if not issuers:
            yield f"the issuer {request.ca_path} is missing or unreadable"
        elif not any(x509.is_issued_by(own.certificate, issuer) for issuer in issuers):
            yield f"the issuer is not the CA in {request.ca_path}"
    start, end = x509.validity(own.certificate)
    if (end - _now()).total_seconds() <= request.renew_before:
        yield f"the remaining life is too short: it ends at {has['not_after']}"
    elif start > _now() and request.kind != "ca":
        yield "the certificate is not valid yet"
    elif request.exact and (life := int((end - start - x509.BACKDATE).total_seconds())) != request.lifetime:
        yield f"the lifetime is {life} s, not {request.lifetime} s"
    if request.exact and own.key and x509.type_of(own.key) != request.key_type:
        yield f"the key is {x509.type_of(own.key)}, not {request.key_type}"


def _rewrite_reasons(request: Request, own: _Pair, ca: _Pair) -> Iterator[str]:
    """Why the file has to change even if its certificate stays."""
    if own.certificate and any(each not in own.bundle for each in _chain(request, ca)):
        yield f"the file lacks an intermediate CA of {request.ca_path}"
    if own.config:
        from . import x509

        for name, wanted in _connection(request).items():
            if getattr(own.config, name) != wanted:
                yield f"the {name} is {getattr(own.config, name)}, not {wanted}"
        if ca.bundle and own.config.ca != x509.certificates_pem(ca.bundle):
            yield f"the trusted CAs are not those in {request.ca_path}"


def _chain(request: Request, ca: _Pair) -> list[Certificate]:
    if not (request.with_chain and ca.certificate):
        return []
    from . import x509

    return x509.intermediates(ca.certificate, ca.bundle)


def _access_reasons(request: Request) -> Iterator[str]:
    for path, mode in _modes(request).items():
        if os.path.exists(path):
            status = os.stat(path)
            if stat.S_IMODE(status.st_mode) != mode:
                yield f"the mode of {path} is {stat.S_IMODE(status.st_mode):04o}, not {mode:04o}"
            if _user_id(request.owner) not in (None, status.st_uid):
                yield f"the owner of {path} is not {request.owner}"
            if _group_id(request.group) not in (None, status.st_gid):
                yield f"the group of {path} is not {request.group}"


def _refuse_to_replace_ca(request: Request, own: _Pair, ca: _Pair) -> None:
    """All that may happen to a CA that exists is a renewal, which what it has issued does not notice."""
    from . import x509

    if not os.path.exists(request.path):
        if own.key or not os.path.exists(str(request.key_path)):
            return
        fault = f"its key {request.key_path} is unreadable"
    elif not own.certificate:
        fault = _pair_fault(own, request.key_path)
    else:
        has = x509.describe(own.certificate)
        signers = ([ca.certificate] if ca.certificate else ca.bundle) if request.ca_path else [own.certificate]
        if (has["common_name"], has["organizations"]) != (request.common_name, list(request.organizations)):
            fault = f"it has another subject, {_subject(has['common_name'], has['organizations'])}"
        elif not x509.is_ca(own.certificate):
            fault = "it is not a CA's certificate"
        elif signers and own.certificate.issuer not in [each.subject for each in signers]:
            fault = f"it ends at {has['not_after']}, and only its issuer {has['issuer']} can renew it"
            fault += f", not the CA in {request.ca_path}" if request.ca_path else ""
        else:
            return
    raise Failure(
        f"The CA {request.path} is left as it is: {fault}. A new one would void all that it has signed. "
        "Mend the files or the request, or move certificate and key away to start afresh."
    )


def _refuse_unfit_signer(request: Request, ca: _Pair) -> None:
    from . import x509

    if not ca.certificate:
        fault = _pair_fault(ca, request.ca_key_path)
    elif not x509.is_ca(ca.certificate):
        fault = "it is not a CA's certificate"
    elif x509.validity(ca.certificate)[1] <= _now():
        fault = "it has expired"
    elif request.kind == "ca" and not x509.may_sign_cas(ca.certificate):
        fault = "its path length of 0 allows no CA below it"
    else:
        return
    raise Failure(f"Cannot sign {request.path} with {request.ca_path}: {fault}. Make or restore the CA first.")


def _pair_fault(pair: _Pair, key_path: str | None) -> str:
    if not pair.bundle:
        return "its certificate is missing or unreadable"
    return f"its key {key_path} " + ("does not match it" if pair.key else "is missing or unreadable")


def _write(request: Request, own: _Pair, ca: _Pair, issue: bool) -> None:
    from . import x509

    kept = own.key
    if request.exact and kept and own.certificate and ca.certificate:
        same = x509.type_of(kept) == request.key_type and x509.is_issued_by(own.certificate, ca.certificate)
        kept = kept if same else None
    key, bundle = kept or x509.new_key(request.key_type), own.bundle
    subject = (request.common_name, request.organizations)
    if issue and request.kind == "ca":
        renewed = x509.issue_ca(key, *subject, request.lifetime, ca.certificate, ca.key, renews=own.certificate)
        bundle = [renewed if each == own.certificate else each for each in bundle] or [renewed]
    elif issue:
        bundle = [
            x509.issue_leaf(key, *subject, request.sans, request.usages, request.lifetime, ca.certificate, ca.key)
        ]
    if chain := _chain(request, ca):
        bundle = [x509.certificate_of(key, bundle) or bundle[0], *chain]
    content = x509.certificates_pem(bundle)
    if request.kind == "kubeconfig":
        trusted = x509.certificates_pem(ca.bundle)
        config = kubeconfig.Kubeconfig(**_connection(request), ca=trusted, certificate=content, key=x509.key_pem(key))
        content = kubeconfig.render(config)
    modes = _modes(request)
    with files.replacing(request.path, modes[request.path], request.owner, request.group) as stream:
        stream.write(content)
        if request.key_path and not kept:
            # The key goes first, as a run that stops here resumes with it, and only when the certificate is staged.
            stream.flush()
            os.fsync(stream.fileno())
            files.write(request.key_path, x509.key_pem(key), modes[request.key_path], request.owner, request.group)


def _properties(request: Request, own: _Pair) -> dict[str, Any]:
    if not own.bundle:
        return {}
    from . import x509

    properties = x509.describe(own.certificate or own.bundle[0])
    if own.config:
        properties.update({name: getattr(own.config, name) for name in _connection(request)})
    return properties


def _predicted(request: Request, before: dict[str, Any], ca: _Pair, issue: bool) -> dict[str, Any]:
    after = {**before, **(_connection(request) if request.kind == "kubeconfig" else {})}
    if issue:
        after.pop("sha256", None)
        after.update(
            common_name=request.common_name,
            organizations=list(request.organizations),
            sans=list(request.sans),
            usages=list(request.usages),
            not_after=(_now() + datetime.timedelta(seconds=request.lifetime)).strftime("%Y-%m-%dT%H:%M:%SZ"),
        )
        if ca.certificate:
            after["issuer"] = ca.certificate.subject.rfc4514_string()
    return after


def _connection(request: Request) -> dict[str, str]:
    return {
        "server": str(request.server),
        "cluster_name": request.cluster_name or "kubernetes",
        "user_name": request.user_name or request.common_name,
    }


def _modes(request: Request) -> dict[str, int]:
    usual = {request.key_path: 0o600, request.path: 0o644} if request.key_path else {request.path: 0o600}
    given = {request.key_path: request.key_mode, request.path: request.mode}
    return {path: mode if (chosen := given[path]) is None else chosen for path, mode in usual.items()}


def _user_id(name: str | None) -> int | None:
    """None if any user will do, and -1 for one that does not exist."""
    try:
        return pwd.getpwnam(name).pw_uid if name else None
    except KeyError:
        return -1


def _group_id(name: str | None) -> int | None:
    try:
        return grp.getgrnam(name).gr_gid if name else None
    except KeyError:
        return -1


def _subject(common_name: str, organizations: Sequence[str]) -> str:
    return ",".join([f"CN={common_name}", *(f"O={each}" for each in organizations)])


def _listed(values: Sequence[str]) -> str:
    return f"[{', '.join(values)}]"


def _now() -> datetime.datetime:
    return datetime.datetime.now(datetime.timezone.utc)
