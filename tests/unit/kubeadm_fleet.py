"""What the hosts of a cluster that kubeadm has built would report, for tests of the adoption's planner."""

import json
from dataclasses import replace

import pytest
from cryptography import x509

from ansible_collections.keelson.k8s.plugins.module_utils import layout
from ansible_collections.keelson.k8s.plugins.module_utils.adoption.findings import Findings, Key, Program
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.host.processes import parse_flags
from ansible_collections.keelson.k8s.plugins.plugin_utils.adoption import obstacles, proposal
from ansible_collections.keelson.k8s.plugins.plugin_utils.adoption.old_cluster import OldCluster
from ansible_collections.keelson.k8s.plugins.plugin_utils.cluster import hosts, survey
from ansible_collections.keelson.k8s.plugins.plugin_utils.operations.adopt import stages
from ansible_collections.keelson.k8s.plugins.plugin_utils.operations.request import Request
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from tests.authorities import Issued
from tests.unit.fleet import Fleet

CA = Issued("CN=kubernetes")
FLAGS = {
    "kube-apiserver": "--advertise-address={address} --allow-privileged=true --authorization-mode=Node,RBAC "
    "--enable-admission-plugins=NodeRestriction --service-cluster-ip-range=10.96.0.0/12 --secure-port=6443 "
    "--etcd-servers=https://127.0.0.1:2379 --service-account-issuer=https://kubernetes.default.svc.cluster.local",
    "kube-controller-manager": "--allocate-node-cidrs=true --bind-address=127.0.0.1 --cluster-cidr=10.244.0.0/16",
    "kube-scheduler": "--bind-address=127.0.0.1 --leader-elect=true",
    "etcd": "--name={name} --data-dir=/var/lib/etcd --advertise-client-urls=https://{address}:2379 "
    "--initial-advertise-peer-urls=https://{address}:2380 --listen-peer-urls=https://{address}:2380 "
    "--listen-client-urls=https://127.0.0.1:2379,https://{address}:2379",
    "kubelet": "--kubeconfig=/etc/kubernetes/kubelet.conf",
    "containerd": "",
}
KUBELET_CONFIG = {
    "cgroupDriver": "systemd",
    "clusterDNS": ["10.96.0.10"],
    "clusterDomain": "cluster.local",
    "staticPodPath": "/etc/kubernetes/manifests",
    "syncFrequency": "0s",
}


class KubeadmFleet(Fleet):
    def __init__(self, *names, **settings):
        super().__init__(*names, **settings)
        servers = [name for name in self.groups if name.startswith("cp")]
        node = {"ready": "True", "address6": "", "is_tainted": True, "owner": "", "misfits": []}
        self.view = {
            "nodes": {name: {**node, "address": address} for name, address in self.addresses.items()},
            "kubeadm-config": "clusterName: shop\ncontrolPlaneEndpoint: api.shop.test:8443",
            "kube-proxy": "mode: ipvs\nconntrack: {maxPerCore: 0, min: null}\nipvs: {syncPeriod: 0s}",
            "coredns": ".:53 {\n errors\n}",
            "dns": {"kube-dns": "10.96.0.10"},
            "workloads": ["coredns", "kube-proxy"],
            "has_calico_in_etcd": False,
        }
        self.members = [
            {"name": name, "peer_url": f"https://{self.addresses[name]}:2380", "is_learner": False} for name in servers
        ]
        served = Issued("CN=api", CA, False, extensions=[x509.SubjectAlternativeName([x509.DNSName("old.shop.test")])])
        self.findings = {}
        for name, address in self.addresses.items():
            own = {
                program: Program(
                    {"etcd": "3.6.5", "containerd": "1.7.24"}.get(program, "1.34.3"),
                    parse_flags(flags.format(name=name, address=address).split()),
                )
                for program, flags in FLAGS.items()
                if name in servers or program in ("kubelet", "containerd")
            }
            keys = layout.CLUSTER_KEYS[:-1] if name in servers else ["pki/ca.crt"]
            more = {"api_certificate": served.pem, "members": self.members, "cluster": self.view}
            self.findings[name] = Findings(
                programs=own,
                keys={key: Key(f"digest of {key}", f"{layout.KUBERNETES}/{key}") for key in keys},
                kubelet_config=json.dumps(KUBELET_CONFIG),
                **(more if name in servers else {}),
            )
            client = Issued(f"CN=system:node:{name}", CA, False).pem
            self.finds(name, enrolled=True, foreign=["containerd.service"])
            self.finds(name, kubelet_certificates={layout.KUBELET_CLIENT: client})

    def has(self, *names, **fields):
        self.findings.update({name: replace(self.findings[name], **fields) for name in names})
        return self

    def runs(self, program, *names, flags=None, **fields):
        for name in names:
            programs = self.findings[name].programs
            changed = replace(programs[program], flags={**programs[program].flags, **(flags or {})}, **fields)
            self.has(name, programs={**programs, program: changed})
        return self

    def kubelet_has(self, *names, **fields):
        return self.has(*names, kubelet_config=json.dumps({**KUBELET_CONFIG, **fields}))

    def entries(self, **settings):
        return [
            hosts.Entry(name, groups, {**self.settings, **self.variables[name], **settings}, True, self.seen[name])
            for name, groups in self.groups.items()
        ]

    def survey(self, dropped=()):
        """The proposal, and what stands in the way."""
        problems, old = Problems(), OldCluster(self.findings)
        found = survey.Survey(self.cluster(Problems()), problems, None, False, self.entries())
        obstacles.check_hosts(found.cluster, old, problems)
        obstacles.check(found.cluster, old, dropped, problems)
        proposed = proposal.make(found, old, dropped, lambda name, file: "/dev/null")
        stages.check_fit(proposal.applied(proposed, found.entries, problems), old, dropped, "", problems)
        return proposed, problems.errors

    def take(self, proposed):
        for entry in self.entries():
            self.set(entry.name, **proposed.variables(entry))
        return self

    def step(self, step, confirm="shop", dropped=(), **settings):
        problems = Problems()
        cluster = survey.cluster_of(self.entries(**settings), problems)
        request = Request([], confirm, frozenset(self.groups))
        plan = stages.make_plan(step, cluster, OldCluster(self.findings), request, dropped, problems)
        problems.stop_if_any()
        return plan

    def refused(self, step, **arguments):
        with pytest.raises(Failure) as stop:
            self.step(step, **arguments)
        return str(stop.value)
