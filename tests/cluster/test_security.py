"""What a cluster is like by default, and who gets in."""

import base64
import ipaddress
import json
import re
import shlex
import time

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from lab import layout
from tests.authorities import Issued, signing_request
from tests.cluster import cis
from tests.cluster.site import BUSYBOX, CHECKOUT, eventually
from tests.hardening import GUIDE

API = f"https://{layout.address('cp1')}:6443"
TOKEN = "kept00.0123456789abcdef"
CLUSTER_INFO = "/api/v1/namespaces/kube-public/configmaps/cluster-info"
ISSUER_ADDRESS = f"{layout.NETWORK}.1"
ISSUER = f"https://{ISSUER_ADDRESS}:8443"
SERVE_ISSUER = f"""\
import http.server, ssl
server = http.server.HTTPServer(("{ISSUER_ADDRESS}", 8443), http.server.SimpleHTTPRequestHandler)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("issuer.pem")
server.socket = tls.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"""
WEBHOOK = f"http://{ISSUER_ADDRESS}:8444"
# It notes audit events, knows one token, and allows that token's user everything.
SERVE_WEBHOOK = f"""\
import http.server, json
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        spec = review.get("spec", {{}})
        if self.path.startswith("/audit"):
            print(json.dumps(review), flush=True)
        review["status"] = {{
            "authenticated": spec.get("token") == "carols-token",
            "user": {{"username": "carol"}},
            "allowed": spec.get("user") == "carol",
        }}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())
http.server.ThreadingHTTPServer(("{ISSUER_ADDRESS}", 8444), Handler).serve_forever()
"""


def curl(site, url, *options):
    return site.run(
        "curl",
        "--silent",
        "--insecure",
        "--output",
        "/dev/null",
        "--write-out",
        "%{http_code}",
        *options,
        url,
        status=None,
    ).output


def test_the_hosts_meet_the_benchmark_but_for_the_checks_that_the_docs_list(cluster):
    table = (CHECKOUT / "docs/security.md").read_text().partition("## The CIS benchmark")[2]
    listed = {number for row in re.findall(r"^\| ([0-9., ]+) \|", table, re.M) for number in row.split(", ")}
    for node in ("cp2", "w1"):
        found = cis.verdicts(cluster, "cp2", node)
        assert len(found) == 97
        assert {number for number, met in found.items() if not met} == listed


def test_the_defaults_are_hardened(cluster):
    site = cluster
    assert [curl(site, API + path) for path in ("/readyz", "/version", CLUSTER_INFO)] == ["200", "401", "401"]
    assert curl(site, f"{API}/readyz", "--tls-max", "1.2", "--ciphers", "ECDHE-ECDSA-AES128-GCM-SHA256") == "200"
    assert curl(site, f"{API}/readyz", "--tls-max", "1.2", "--ciphers", "ECDHE-ECDSA-AES128-SHA") == "000"
    assert "NotFound" in site.kubectl("get", "--raw=/debug/pprof/", status=1)
    assert "system:masters" not in site.kubectl("auth", "whoami")

    site.kubectl("--context=lab-cp1", "create", "secret", "generic", "audited", "--from-literal=word=marlinspike")
    log = eventually("the audit log", lambda: site.on("cp1", "grep audited /var/log/kubernetes/audit.log"))
    assert json.loads(log)["user"]["username"] == "kubernetes-admin"
    assert "marlinspike" not in log and base64.b64encode(b"marlinspike").decode() not in log

    for unit in ("etcd", cis.API, cis.MANAGER, cis.SCHEDULER, "keelson-balancer"):
        process = f"/proc/$(systemctl show --value --property=MainPID {unit})"
        status = dict(
            line.split(":\t", 1) for line in site.on("cp1", f"cat {process}/status").splitlines() if ":\t" in line
        )
        assert (status["NoNewPrivs"], status["Seccomp"], int(status["CapBnd"], 16)) == ("1", "2", 1 << 10), unit
        assert re.search(r" /etc ro,", site.on("cp1", f"cat {process}/mountinfo")) and not status["Uid"].startswith("0")

    completing = ". /usr/share/bash-completion/bash_completion; _comp_load kubectl; complete -p kubectl"
    assert "__start_kubectl" in site.on("cp1", f"bash -c {shlex.quote(completing)}")
    pki = "/etc/kubernetes/pki/etcd"
    tls = f"--cacert={pki}/ca.crt --cert {pki}/peer.crt --key {pki}/peer.key"
    flags = f"--endpoints https://{layout.address('cp2')}:2379 {tls}"
    assert layout.address("cp2") in site.etcdctl("cp1", f"{flags} endpoint status")


@pytest.mark.slow
def test_a_user_gets_what_is_declared_and_loses_all_of_it_when_removed(cluster):
    site = cluster
    alice = {"name": "Alice", "namespace": "alice", "roles": [{"role": "view", "namespace": "kube-public"}]}
    alice["quota"] = {"cpu": 0.5, "limits": {"memory": "1024Mi"}, "pods": 1}
    bob = {"name": "bob@example.com", "roles": [{"role": "edit", "namespace": "shop"}]}
    shop = {"name": "shop", "definition": {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}}
    site.set(kube_users=[alice, bob], kube_extra_manifests=[shop])
    assert "Run cluster.yml first" in site.play("kubeconfig", status=2, kubeconfig_user="alice").errors[0]
    grant = "create /namespaces/shop/rolebindings/keelson:user:bob@example.com:edit"
    assert grant in site.play("cluster", "--check").output
    run = site.play()
    assert grant in run.output and "does not exist yet" not in run.output
    assert not site.play().changed_hosts

    everyone = {"kubeconfig_everyone": "yes", "kubeconfig_path": "people"}
    assert "Leave one of them out" in site.refused("kubeconfig", **everyone, kubeconfig_user="alice")
    assert site.play("kubeconfig", **everyone).changed_hosts and not site.play("kubeconfig", **everyone).changed_hosts
    assert {path.name for path in site.directory.glob("people/*.conf")} == {"alice.conf", "bob@example.com.conf"}
    site.kubectl("--kubeconfig=people/bob@example.com.conf", "create", "serviceaccount", "deployer", "--namespace=shop")
    site.web_pod("first", "w1", "--kubeconfig=people/alice.conf")
    second = ("--kubeconfig=people/alice.conf", "run", "second", f"--image={BUSYBOX}")
    assert "exceeded quota" in site.kubectl(*second, status=1)

    theirs = {"name": "other", "cluster": {"server": "https://other.example.com"}}
    own = site.directory / "config"
    own.write_text(yaml.safe_dump({"clusters": [theirs], "current-context": "other"}))
    merging = {"kubeconfig_user": "alice", "kubeconfig_path": "config", "kubeconfig_merge": "yes"}
    assert site.play("kubeconfig", **merging).changed_hosts and not site.play("kubeconfig", **merging).changed_hosts
    merged = yaml.safe_load(own.read_text())
    assert merged["clusters"][0] == theirs and merged["current-context"] == "other"
    site.play("kubeconfig", kubeconfig_everyone=True, kubeconfig_path="config", kubeconfig_merge=True)
    alices, bobs = yaml.safe_load(own.read_text())["users"]
    assert [alices] == merged["users"] and bobs["name"] == "bob@example.com@lab"

    as_alice = ("--kubeconfig=config", "--context=alice@lab")
    identity = json.loads(site.kubectl(*as_alice, "auth", "whoami", "--output=json"))["status"]["userInfo"]
    assert identity["groups"] == ["system:authenticated"]
    site.kubectl(*as_alice, "create", "configmap", "work")
    site.kubectl(
        *as_alice, "create", "rolebinding", "back-door", "--clusterrole=edit", f"--user={identity['username']}"
    )
    site.kubectl(*as_alice, "get", "configmaps", "--namespace=kube-public")
    assert "Forbidden" in site.kubectl(*as_alice, "get", "secrets", "--namespace=kube-system", status=1)

    site.set()
    said = " ".join(site.play("cluster", "--tags=node").output.split())
    assert "stay valid: alice/default. " in said and "stay valid: shop/default, shop/deployer. " in said
    assert "Forbidden" in site.kubectl(*as_alice, "get", "configmaps", status=1)
    assert site.get("configmap", "work", "--namespace=alice")
    site.play("cluster", "--tags=node", kube_users=[alice])
    assert "Forbidden" in site.kubectl(*as_alice, "get", "configmaps", status=1)
    site.kubectl("delete", "namespace", "alice", "shop")
    site.play(kube_extra_manifests=[{"name": "shop", "state": "absent"}])


def ask(site, name, signer, subject, *names, options):
    usage = "server auth" if names else "client auth"
    request = base64.b64encode(signing_request(f"CN=system:node:{subject},O=system:nodes", *names)).decode()
    spec = {"request": request, "signerName": f"kubernetes.io/{signer}", "usages": ["digital signature", usage]}
    kind = {"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest"}
    site.kubectl(
        *options,
        "create",
        "--validate=false",
        "-f-",
        stdin=json.dumps({**kind, "metadata": {"name": name}, "spec": spec}),
    )


def approved(site, *names):
    site.on("cp1", "systemctl start keelson-approve.service || ! journalctl --unit=keelson-approve --lines=20")
    return [name for name in names if site.get("csr", name)["status"].get("conditions")]


def test_the_timer_gives_no_node_a_certificate_for_anothers_name_or_address(cluster):
    as_w1 = ("--as=system:node:w1", "--as-group=system:nodes")
    own, other = (x509.IPAddress(ipaddress.ip_address(layout.address(host))) for host in ("w1", "w2"))
    ask(cluster, "own", "kubelet-serving", "w1", own, options=as_w1)
    ask(cluster, "address", "kubelet-serving", "w1", other, options=as_w1)
    ask(cluster, "named", "kubelet-serving", "w1", own, x509.DNSName("w2"), options=as_w1)
    ask(
        cluster,
        "subject",
        "kubelet-serving",
        "w2",
        other,
        options=("--as=somebody", "--as-group=system:nodes", "--as-group=system:masters"),
    )
    assert approved(cluster, "own", "address", "named", "subject") == ["own"]
    cluster.kubectl("delete", "csr", "own", "address", "named", "subject")


def id_token(directory):
    """Writes what an OpenID provider serves. Returns a token of it, and its CA."""

    def encoded(data):
        return (
            base64.urlsafe_b64encode(data if isinstance(data, bytes) else json.dumps(data).encode())
            .decode()
            .rstrip("=")
        )

    key, ca = rsa.generate_private_key(65537, 2048), Issued("CN=Example login")
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(ISSUER_ADDRESS))])
    server = Issued("CN=login", ca, ca=False, extensions=[address])
    (directory / "issuer.pem").write_text(server.pem + server.key_pem)
    (directory / ".well-known").mkdir()
    (directory / ".well-known/openid-configuration").write_text(
        json.dumps({"issuer": ISSUER, "jwks_uri": f"{ISSUER}/keys"})
    )
    public = {
        "kty": "RSA",
        "alg": "RS256",
        "e": "AQAB",
        "n": encoded(key.public_key().public_numbers().n.to_bytes(256)),
    }
    (directory / "keys").write_text(json.dumps({"keys": [public]}))
    claims = {"iss": ISSUER, "aud": "lab", "sub": "bob", "teams": ["ops"], "exp": int(time.time()) + 3600}
    signed = f"{encoded({'alg': 'RS256'})}.{encoded(claims)}"
    return f"{signed}.{encoded(key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}", ca.pem


@pytest.mark.slow
def test_oidc_a_kept_token_pod_security_and_another_key_type_come_and_go(single):
    site = single
    token, ca = id_token(site.directory)
    oidc = {"auth": True, "url": ISSUER, "client_id": "lab", "ca": ca, "groups_claim": "teams"}
    site.set(
        **{f"kube_oidc_{name}": value for name, value in oidc.items()},
        kube_bootstrap_token=TOKEN,
        kube_pod_security_default_enforce="Baseline",
        kube_key_type="rsa-2048",
        auto_renew_certificates="no",
    )
    bare = ("--kubeconfig=/dev/null", f"--server={API}", "--insecure-skip-tls-verify")
    with site.start("python3", "-c", SERVE_ISSUER) as issuer:
        try:
            assert TOKEN not in site.play("cluster", "--diff", "-v").output
            identity = eventually("the ID token", lambda: site.kubectl(*bare, f"--token={token}", "auth", "whoami"))
        finally:
            issuer.kill()
    assert "oidc:bob" in identity and "oidc:ops" in identity
    assert not site.play().changed_hosts
    assert "rsaEncryption" in site.on("cp1", "openssl x509 -noout -text -in /etc/kubernetes/pki/etcd/peer.crt")
    assert "keelson-renew" not in site.on("cp1", "systemctl list-timers --all; ls /etc/systemd/system")
    privileged = ("run", "root", f"--image={BUSYBOX}", "--privileged", "--dry-run=server")
    assert 'violates PodSecurity "baseline' in site.kubectl(*privileged, status=1)

    anonymous = ("curl", "--silent", "--insecure", API + CLUSTER_INFO)
    eventually("a signed cluster-info", lambda: "jws-kubeconfig-kept00" in site.run(*anonymous).output)
    for name in ("cp1", "outsider"):
        ask(site, name, "kube-apiserver-client-kubelet", name, options=(*bare, f"--token={TOKEN}"))
    assert approved(site, "cp1", "outsider") == ["outsider"]

    site.set()
    site.play()
    assert curl(site, API + CLUSTER_INFO) == "401"
    assert [curl(site, f"{API}/api", "--header", f"Authorization: Bearer {each}") for each in (token, TOKEN)] == [
        "401"
    ] * 2
    site.kubectl(*privileged)


@pytest.mark.slow
def test_kubesprays_hardening_guide_and_its_webhooks_take_effect(site):
    site.boot(control_planes=1, workers=1)
    given = GUIDE | {
        "tls_min_version": "VersionTLS13",
        "authorization_modes": ["Node", "RBAC", "Webhook"],
        "kube_webhook_authorization": True,
        "kube_webhook_authorization_url": f"{WEBHOOK}/requests",
        "kube_api_anonymous_auth": False,
        "kubernetes_audit_webhook": True,
        "audit_webhook_server_url": f"{WEBHOOK}/audit",
        "kube_webhook_token_auth": True,
        "kube_webhook_token_auth_url": f"{WEBHOOK}/tokens",
        "kube_apiserver_admission_plugins_podnodeselector_default_node_selector": "kubernetes.io/os=linux",
        "kube_scheduler_profiles": [{"schedulerName": name} for name in ("default-scheduler", "second")],
        "kube_proxy_nodeport_addresses_cidr": f"{layout.address('w1')}/32",
        "kube_proxy_sync_period": "20s",
        "additional_sysctl": [{"name": "net.core.somaxconn", "value": 5000}],
        "old_dns_domains": ["old.test"],
        "kube_reserved": True,
        "kubelet_max_parallel_image_pulls": 3,
    }
    site.set(**given)
    with site.serving("python3", "-c", SERVE_WEBHOOK):
        assert "Kubespray" not in site.play().output
        assert not site.play().changed_hosts
        assert set(site.smoke().values()) == {"ok"}

        assert [curl(site, f"{API}/readyz", "--tls-max", version) for version in ("1.2", "1.3")] == ["000", "401"]
        tokens = ("carols-token", "another")
        assert [curl(site, f"{API}/api/v1/nodes", "--oauth2-bearer", token) for token in tokens] == ["200", "401"]
        site.kubectl("create", "configmap", "audited")
        eventually("the webhook to hear of it", lambda: "audited" in (site.directory / "python3.log").read_text())
        assert site.on("cp1", "grep audited /var/log/kubernetes/audit/api.json")

        assert 'violates PodSecurity "restricted' in site.kubectl("run", "root", f"--image={BUSYBOX}", status=1)
        site.kubectl("label", "namespace", "default", "pod-security.kubernetes.io/enforce=privileged")
        site.web_pod("web", "w1")
        spec = site.get("pod", "web")["spec"]
        assert (spec["containers"][0]["imagePullPolicy"], spec["nodeSelector"]["kubernetes.io/os"]) == (
            "Always",
            "linux",
        )
        assert "Seccomp:\t2" in site.kubectl("exec", "web", "--", "cat", "/proc/self/status")
        assert "10.233.0.1" in site.kubectl(
            "exec", "web", "--", "nslookup", "-type=a", "kubernetes.default.svc.old.test"
        )
        site.kubectl("run", "second", f"--image={BUSYBOX}", '--overrides={"spec": {"schedulerName": "second"}}')
        site.kubectl("wait", "--for=condition=PodScheduled", "pod/second")

        event = {"apiVersion": "v1", "kind": "Event", "involvedObject": {"namespace": "kube-public"}}
        events = [{**event, "metadata": {"name": f"e{number}", "namespace": "kube-public"}} for number in range(30)]
        flood = json.dumps({"apiVersion": "v1", "kind": "List", "items": events})
        assert "limit reached on type Namespace" in site.kubectl("create", "-f-", stdin=flood, status=1)

        site.kubectl("expose", "pod", "web", "--type=NodePort", "--port=8080")
        port = site.get("service", "web")["spec"]["ports"][0]["nodePort"]
        on_w1, on_cp1 = (f"http://{layout.address(host)}:{port}" for host in ("w1", "cp1"))
        eventually("the NodePort", lambda: curl(site, on_w1, "--max-time", "3") == "200")
        assert curl(site, on_cp1, "--max-time", "3") == "000"

        config = json.loads(site.kubectl("get", "--raw=/api/v1/nodes/w1/proxy/configz"))["kubeletconfig"]
        fields = ("protectKernelDefaults", "eventRecordQPS", "tlsMinVersion", "maxParallelImagePulls")
        assert [config[field] for field in fields] == [True, 1, "VersionTLS13", 3]
        status = site.get("node", "w1")["status"]
        assert status["allocatable"]["cpu"] == f"{int(status['capacity']['cpu']) * 1000 - 100}m"
        assert site.on("w1", "cat /proc/sys/net/core/somaxconn") == "5000"

        site.set(**given, cinder_csi_enabled=True)
        assert "cinder_csi_enabled is true, which is refused" in site.refused()
        assert "cluster.yml would refuse this: cinder_csi_enabled" in site.play("etcd_backup").output
        site.play("status", status=None, status_file="status.json")
        assert "w1" in (site.directory / "status.json").read_text()

        # The API server has reached the kubelet. The workstation may not.
        assert curl(site, f"https://{layout.address('w1')}:10250/healthz", "--max-time", "3") == "000"
