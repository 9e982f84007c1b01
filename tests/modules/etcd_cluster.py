"""Real etcd clusters on loopback, with mutual TLS for clients."""

import base64
import ipaddress
import itertools
import json
import os
import socket
import subprocess
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ansible_collections.keelson.k8s.plugins.module_utils.etcd.ctl import Etcdctl
from ansible_collections.keelson.k8s.plugins.module_utils.etcd.snapshot import Membership
from ansible_collections.keelson.k8s.plugins.module_utils.waiting import NotYet, wait_for
from lab import tools

_addresses = itertools.count(1)


def tool(name):
    return str(tools.directory() / name)


def own_address():
    """A loopback address that no other test uses, so that fixed ports cannot clash."""
    return f"127.{1 + os.getpid() // 256 % 254}.{os.getpid() % 256}.{next(_addresses)}"


def wait_for_port(address, port):
    def listening():
        with socket.socket() as probe:
            if probe.connect_ex((address, port)):
                raise NotYet("nothing listens")

    wait_for(f"{address}:{port}", listening, timeout=120, interval=0.05)


def self_signed(stem, address="127.0.0.1"):
    """Write STEM.crt and STEM.key: a CA that also serves as its own server and client certificate."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, stem.name)])
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(hours=1), now + timedelta(days=1))
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".crt").write_bytes(certificate.public_bytes(pem))
    stem.with_suffix(".key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    )
    return key


class Cluster:
    def __init__(self, directory, size=1, flags=()):
        self.directory, self.flags, self.address = directory, flags, own_address()
        self.names = [f"etcd{number}" for number in range(1, size + 1)]
        self.processes = {}
        self_signed(directory / "tls", self.address)
        self.cert, self.key = str(directory / "tls.crt"), str(directory / "tls.key")
        self.ctl = Etcdctl(tool("etcdctl"), [self.url(name) for name in self.names], self.cert, self.cert, self.key)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def port(self, name):
        return 22300 + 10 * self.names.index(name)

    def url(self, name):
        return f"https://{self.address}:{self.port(name)}"

    def peer_url(self, name):
        return f"http://{self.address}:{self.port(name) + 1}"

    def data_dir(self, name="etcd1"):
        return self.directory / name

    def membership(self, name, token, bump=0):
        everyone = ",".join(f"{each}={self.peer_url(each)}" for each in self.names)
        return Membership(name, [self.peer_url(name)], everyone, token, bump)

    def start(self, *names):
        for name in names or self.names:
            flags = {
                "name": name,
                "data-dir": self.data_dir(name),
                "listen-client-urls": self.url(name),
                "advertise-client-urls": self.url(name),
                "listen-peer-urls": self.peer_url(name),
                "initial-advertise-peer-urls": self.peer_url(name),
                "initial-cluster": self.membership(name, "").initial_cluster,
                "cert-file": self.cert,
                "key-file": self.key,
                "trusted-ca-file": self.cert,
                "client-cert-auth": "true",
                **({"heartbeat-interval": 20, "election-timeout": 100} if len(self.names) == 1 else {}),
            }
            with open(self.directory / f"{name}.log", "ab") as log:
                argv = [tool("etcd"), *(f"--{flag}={value}" for flag, value in flags.items()), *self.flags]
                self.processes[name] = subprocess.Popen(argv, stdout=log, stderr=log)
        return self.await_quorum()

    def await_quorum(self):
        def serving():
            if not all(self.ctl.at(self.url(name)).has_quorum() for name in self.processes):
                raise NotYet((self.directory / f"{next(iter(self.processes))}.log").read_text()[-1000:])

        for name in self.processes:
            wait_for_port(self.address, self.port(name))
        wait_for("etcd", serving, timeout=60, interval=0.05)
        return self

    def kill(self, *names):
        for name in names or list(self.processes):
            process = self.processes.pop(name)
            process.kill()
            process.wait()

    def put_bytes(self, key, value):
        """Whether the write was accepted."""
        access = [f"--cacert={self.cert}", f"--cert={self.cert}", f"--key={self.key}"]
        argv = [tool("etcdctl"), f"--endpoints={self.url(next(iter(self.processes)))}", *access, "put", key]
        return subprocess.run(argv, input=value, capture_output=True).returncode == 0

    def contents(self, prefix=""):
        found = json.loads(self.ctl.run("get", prefix, "--prefix", "--write-out=json")).get("kvs", ())
        return {base64.b64decode(each["key"]).decode(): base64.b64decode(each["value"]) for each in found}
