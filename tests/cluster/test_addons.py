"""The add-ons at work, on the full lab. Building a cluster is slow, so each test takes one through many checks."""

import re
import subprocess
import sys
from contextlib import contextmanager

import pytest
import yaml

from lab import hosts, layout, network
from lab.contents import Selection
from tests.cluster import visitors
from tests.cluster.site import BUSYBOX, IN_FULL, eventually, verdicts
from tests.cluster.traffic import Traffic

POOL = [f"{layout.NETWORK}.200-{layout.NETWORK}.250"]
STUB_SERVER = "10.233.0.53"
PASSWORD = "correct-horse-battery"
ALL_CHECKS = ["nodes", "pods", "exec", "logs", "traffic", "service", "dns", "metrics", "load balancer", "volume"]

# A name server for the zone corp.test.
CHART = """
apiVersion: v1
kind: ConfigMap
metadata: {name: names}
data:
  Corefile: |
    corp.test:5353 {
        hosts /dev/null {
            {{ .Values.answer }} wiki.corp.test
        }
    }
---
apiVersion: v1
kind: Service
metadata: {name: names}
spec:
  clusterIP: {{ .Values.address }}
  selector: {app: names}
  ports: [{port: 53, targetPort: 5353, protocol: UDP}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: names}
spec:
  selector: {matchLabels: {app: names}}
  template:
    metadata: {labels: {app: names}}
    spec:
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: names
          image: {{ .Values.image }}
          args: [-conf, /config/Corefile]
          volumeMounts: [{name: config, mountPath: /config}]
      volumes: [{name: config, configMap: {name: names}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent, edition: "{{ .Values.edition }}"}}
    spec:
      tolerations: [{operator: Exists}]
      terminationGracePeriodSeconds: 0
      containers: [{name: agent, image: lab.test/busybox, command: [sleep, "3600"]}]
"""

# A pod that keeps a Secret's value on a volume of the default class.
MANIFEST = """
apiVersion: v1
kind: Secret
metadata: {name: notes}
stringData: {password: "{{ notes_password }}"}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: notes}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: notes}
spec:
  selector: {matchLabels: {app: notes}}
  template:
    metadata: {labels: {app: notes}}
    spec:
      containers:
        - name: notes
          image: lab.test/busybox
          command: [sh, -c, "echo $password > /data/note; exec sleep 3600"]
          envFrom: [{secretRef: {name: notes}}]
          volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: notes}}]
"""


# Asks the DNS Service twenty times a second until its input ends, and never twice. Prints "!" for each loss.
DNS_CLIENT = r"""
import select, socket, sys
query = bytes.fromhex("0001 0100 0001 0000 0000 0000") + b"\x0akubernetes\7default\3svc\7cluster\5local\0\0\1\0\1"
while not select.select([sys.stdin], [], [], 0.05)[0]:
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(5)
        try:
            client.sendto(query, ("10.233.0.3", 53))
            print("." if client.recv(512)[7] else "!", end="")
        except OSError:
            print("!", end="")
"""


@contextmanager
def no_lost_lookup(node):
    command = ["nsenter", f"--net={network.namespace(node)}", sys.executable, "-I", "-c", DNS_CLIENT]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:
        yield
        answers, _ = client.communicate(timeout=30)
    print(f"lookups on {node}: {len(answers)}, lost: {answers.count('!')}")
    assert set(answers) == {"."}, answers


def pods_of(site, *labels):
    """The node of each pod that is ready and not leaving."""
    return {
        pod["metadata"]["name"]: pod["spec"]["nodeName"]
        for label in labels
        for pod in site.get("pods", "--all-namespaces", f"--selector={label}")["items"]
        if "deletionTimestamp" not in pod["metadata"]
        and ("Ready", "True") in [(each["type"], each["status"]) for each in pod["status"].get("conditions", ())]
    }


def own_applications(site):
    (site.directory / "names/templates").mkdir(parents=True)
    (site.directory / "names/Chart.yaml").write_text("{apiVersion: v2, name: names, version: 1.0.0}")
    (site.directory / "names/templates/all.yaml").write_text(CHART)
    (site.directory / "notes.yml.j2").write_text(MANIFEST)
    image = "registry.k8s.io/coredns/coredns:v{{ coredns_version }}"
    values = {"image": image, "address": STUB_SERVER, "answer": "192.0.2.80", "edition": "a"}
    return {
        "kube_helm_releases": [{"name": "names", "namespace": "corp", "chart": "names", "values": values}],
        "coredns_stub_zones": {"corp.test": [STUB_SERVER]},
        "kube_extra_manifests": ["notes.yml.j2"],
        "notes_password": PASSWORD,
        "local_path_provisioner_enabled": True,
    }


def names(site, *words):
    return {item["metadata"]["name"] for item in site.get(*words)["items"]}


def left_by_smoke(site):
    return {name for name in names(site, "namespaces") if "smoke" in name}


def greeting(site, address):
    curl = ("curl", "--silent", "--show-error", "--noproxy", "*", "--max-time", "2", f"http://{address}/")
    return eventually(f"an answer from {address}", lambda: site.run(*curl).output)


def look_up(site, name):
    return site.kubectl("exec", "deployment/notes", "--", "nslookup", "-type=a", name)


def outside_address(site, service, *options):
    def ingress():
        return site.get("service", service, *options)["status"]["loadBalancer"].get("ingress")

    return eventually(f"an address for {service}", ingress)[0]["ip"]


def exposed_pod(site, *options):
    site.web_pod("web", "cp1", *options)
    site.kubectl(*options, "expose", "pod/web", "--type=LoadBalancer", "--port=80", "--target-port=8080")
    return outside_address(site, "web", *options)


def hardware_address(site, address):
    return re.search(r"lladdr (\S+)", site.run("ip", "neighbour", "show", address).output)[1]


@pytest.mark.slow
def test_a_cluster_with_workers(site):
    site.boot(Selection(full=True), control_planes=1, workers=2)
    (site.directory / "inventory").symlink_to(layout.INVENTORY)
    settings = yaml.safe_load(visitors.guide("yaml")[1].replace("192.0.2", layout.NETWORK)) | own_applications(site)
    releases = settings.pop("kube_helm_releases")
    site.set(**settings)

    # render works before there is a cluster, and leaves blank hosts blank.
    rendered = site.directory / "rendered"
    site.play("render", kube_helm_releases=releases)
    assert not site.on("cp1", "find /var/lib /etc /opt /run -maxdepth 1 -name '*keelson*' -o -name kubernetes")
    assert "kind: DaemonSet" in (rendered / "manifests/extra-names.corp.release.yml").read_text()
    assert "name: speaker" in (rendered / "manifests/addon-metallb.yml").read_text()
    assert STUB_SERVER in (rendered / "manifests/addon-coredns.yml").read_text()
    assert not [path for path in rendered.rglob("*") if path.is_file() and PASSWORD in path.read_text()]

    # The guide, whose first run has MetalLB and its pool.
    *guide, removal = visitors.guide("sh")
    output = site.run("bash", "-eu", "-c", "".join(guide)).output
    assert output.count("Hello from hello-") == 3 and PASSWORD not in output
    assert verdicts(output) == dict.fromkeys(ALL_CHECKS, "ok")
    assert not left_by_smoke(site)
    assert [taint["effect"] for taint in site.get("node", "cp1")["spec"]["taints"]] == ["NoSchedule"]
    assert not site.play().changed_hosts

    # What was rendered is what the hosts got.
    assert not site.play("render", kube_helm_releases=releases).changed_hosts
    for host, unit in (("cp1", "kube-apiserver"), ("w2", "kubelet")):
        path = f"etc/systemd/system/{unit}.service"
        assert (rendered / "hosts" / host / path).read_text().strip() == site.on(host, f"cat /{path}")

    assert set(re.findall(r"^(\w+) +\d+m +\d+% +\d+Mi", site.kubectl("top", "nodes"), re.M)) == {"cp1", "w1", "w2"}
    site.kubectl("--namespace=hello", "wait", "hpa/hello", "--for=condition=ScalingActive", "--timeout=55s")
    assert "kube-proxy" in site.on("w1", "crictl ps")

    # The operator's manifest has written to a node's disk.
    (volume,) = [each for each in site.get("pv")["items"] if each["spec"]["claimRef"]["name"] == "notes"]
    (pod,) = site.get("pods", "--selector=app=notes")["items"]
    assert site.on(pod["spec"]["nodeName"], f"cat {volume['spec']['hostPath']['path']}/note") == PASSWORD

    # A renamed pool would take the Services' addresses away, until the refusal's commands tie them to those.
    del settings["metallb_addresses"]
    settings["metallb_config"] = {"address_pools": {"office": {"ip_range": POOL}}, "layer2": ["office"]}
    held = outside_address(site, "hello", "--namespace=hello")
    site.set(**settings)
    refusal = site.play("cluster", "--tags=addons", status=2).output
    site.run("bash", "-eu", "-c", "\n".join(set(re.findall(r"kubectl annotate service .*", refusal))))
    site.play("cluster", "--tags=addons")
    settings["ingress_extra_args"] = {"accessLog": True}
    # One run brings the first release, and so Helm, and replaces kube-proxy, CoreDNS and Traefik under load.
    settings |= {"kube_helm_releases": releases, "coredns_hosts": {"printer.example.test": "192.0.2.81"}}
    site.set(**settings, kube_proxy_strict_arp=True)
    site.on("cp1", "test ! -e /opt/keelson/helm")
    system = ("k8s-app=kube-proxy", "k8s-app=kube-dns", visitors.TRAEFIK)
    before = pods_of(site, *system)
    front = outside_address(site, "traefik", "--namespace=ingress-system")
    eventually("the ingress", lambda: visitors.page(site, visitors.NAMES[0], front))
    with Traffic(site) as traffic, no_lost_lookup("w1"), no_lost_lookup("w2"), visitors.none_lost(site, front):
        run = site.play("cluster", "--tags=addons", env=IN_FULL)
        eventually("the old pods to end", lambda: not before.keys() & names(site, "pods", "--all-namespaces"))
    print(traffic.counts)
    traffic.assert_unharmed()
    assert len(before) == len(pods_of(site, *system)) == 7
    assert "deployed" in site.on("cp1", "helm status names --namespace=corp")
    assert "192.0.2.80" in eventually("the stub zone", lambda: look_up(site, "wiki.corp.test"))
    assert run.changed_hosts == {"cp1"} and "TASK [keelson.k8s.node" not in run.output
    (pool,) = site.get("ipaddresspools", "--namespace=metallb-system")["items"]
    assert (pool["metadata"]["name"], pool["spec"]["addresses"]) == ("office", POOL)
    twin = yaml.safe_dump({**pool, "metadata": {"name": "twin", "namespace": "metallb-system"}})
    assert "overlaps" in site.kubectl("create", "--filename=-", stdin=twin, status=1)
    assert "192.0.2.81" in eventually("the new name", lambda: look_up(site, "printer.example.test"))

    # smoke finds a broken way between two nodes, and cleans up all the same.
    site.on("w1", "systemctl stop keelson-bridge")
    site.on("w1", f"ip route delete {site.get('node', 'w2')['spec']['podCIDR']}")
    run = site.play("smoke", status=2, kube_wait_timeout=12, local_path_provisioner_enabled=False)
    assert re.search(r"^FAILED +traffic: .*on w1: to the pod on w2", run.output, re.M), run.output
    assert verdicts(run.output)["logs"] == "ok" and not left_by_smoke(site)
    site.on("w1", "systemctl restart keelson-bridge")

    assert outside_address(site, "hello", "--namespace=hello") == held and "Hello from" in greeting(site, held)

    # The pod is on the one host that does not announce, so only the announcement has to move.
    address = exposed_pod(site)
    assert greeting(site, address) == "web\n"
    workers = {site.on(host, "cat /sys/class/net/eth0/address"): host for host in ("w1", "w2")}
    announcer = workers[hardware_address(site, address)]
    hosts.stop(announcer)
    assert greeting(site, address) == "web\n"
    assert workers[hardware_address(site, address)] != announcer
    for name in visitors.NAMES:
        assert "Hello from" in eventually(name, lambda name=name: visitors.page(site, name, front))

    # The dead node holds up no rollout, of an add-on or of a release.
    labels = (*system, "component=speaker", "app=agent")
    before = pods_of(site, *labels)
    releases[0]["values"]["edition"] = "b"
    del settings["ingress_extra_args"]
    touch = {"spec": {"template": {"metadata": {"annotations": {"edition": "b"}}}}}
    site.set(**settings | {"coredns_hosts": {}}, metallb_patches=[{"target": {"kind": "DaemonSet"}, "patch": touch}])
    run = site.play("cluster", "--tags=addons", status=4, kube_wait_timeout=150)
    assert "failed=1" not in run.output, run.output[-6000:]
    after = pods_of(site, *labels)
    assert len(after) == 9 and not after.keys() & before.keys() and announcer not in after.values()

    hosts.start(announcer)
    site.run("bash", "-eu", "-c", removal)
    assert "hello" not in names(site, "namespaces")


def traces(site):
    """The names of all that an add-on could leave behind."""
    kinds = (
        "namespaces,crds,apiservices,clusterroles,clusterrolebindings,validatingwebhookconfigurations,storageclasses,"
        "ingressclasses,validatingadmissionpolicies,validatingadmissionpolicybindings,"
        "deployments,daemonsets,services,serviceaccounts,roles,rolebindings,configmaps,secrets"
    )
    lines = site.kubectl("get", kinds, "--all-namespaces", "--output=name").splitlines()
    return {
        line
        for line in lines
        if re.search(
            "metallb|traefik|ingress|gateway|metrics-server|metrics-reader|metrics.k8s|local-path|speaker", line
        )
    }


def assert_no_traces(site):
    assert not traces(site)
    return True


@pytest.mark.slow
def test_a_single_tainted_host(site):
    site.boot(Selection(full=True), control_planes=1, workers=0).regroup(kube_control_plane=["cp1"])
    front = {"ingress_enabled": True, "gateway_api_enabled": True, "ingress_address": f"{layout.NETWORK}.222"}
    site.set(metallb_addresses=POOL, local_path_provisioner_enabled=True, **front)
    assert f"Ingress: {front['ingress_address']}" in site.play().output
    assert greeting(site, front["ingress_address"]) == "404 page not found\n"
    assert not site.play().changed_hosts
    node = site.get("node", "cp1")
    assert (
        node["spec"]["taints"]
        and "node.kubernetes.io/exclude-from-external-load-balancers" in node["metadata"]["labels"]
    )
    assert verdicts(site.play("smoke").output) == dict.fromkeys(ALL_CHECKS, "ok")

    site.kubectl("create", "namespace", "shop")
    assert greeting(site, exposed_pod(site, "--namespace=shop")) == "web\n"

    assert re.search(r"^cp1 +\d+m +\d+% +\d+Mi", site.kubectl("top", "nodes"), re.M)
    system = "--namespace=kube-system"
    site.kubectl(system, "autoscale", "deployment/coredns", "--max=1")
    site.kubectl(system, "wait", "hpa/coredns", "--for=condition=ScalingActive", "--timeout=55s")
    site.kubectl(system, "delete", "hpa/coredns")

    own = own_applications(site)
    own["kube_helm_releases"][0]["values"]["tolerations"] = [{"operator": "Exists"}]
    zone = {name: own[name] for name in ("kube_helm_releases", "coredns_stub_zones")}
    site.play("cluster", "--tags=addons", **zone)
    ask = ("--namespace=shop", "exec", "web", "--", "nslookup", "-type=a", "wiki.corp.test")
    assert "192.0.2.80" in eventually("the stub zone", lambda: site.kubectl(*ask))

    assert len(traces(site)) > 30
    site.set(metrics_server_enabled=False)
    site.play("cluster", "--tags=addons")
    eventually("the add-ons to be gone", lambda: assert_no_traces(site), 40)
    site.kubectl("delete", "namespace", "shop", "--timeout=55s")
    assert not site.play().changed_hosts

    crashing = {"name": "coredns", "image": BUSYBOX, "command": ["sh", "-c", "echo out of $((6 * 7)) cheeses; exit 1"]}
    patch = {"spec": {"template": {"spec": {"containers": [crashing]}}}}
    patches = [{"target": {"kind": "Deployment", "name": "coredns"}, "patch": patch}]
    run = site.play("cluster", "--tags=addons", status=2, coredns_patches=patches, kube_wait_timeout=10)
    assert "event Started" in run.errors[0] and "log coredns: out of 42 cheeses" in run.errors[0]
