"""A cluster under the operator's own CA, whose certificates last minutes."""

import itertools
import json
import time

import pytest

from lab import hosts
from tests.authorities import Issued, as_settings
from tests.cluster.site import eventually
from tests.cluster.traffic import Traffic

SERVERS = ("cp1", "cp2", "cp3")


def ends(site, *names):
    """Of every certificate but the CAs."""
    reports = [json.loads(site.on(name, "keelson status --json", status=None)) for name in names]
    return [each["ends"] for report in reports for each in report["certificates"] if not each["is_ca"]]


def restarts(site, host):
    """When each restart began, and when the service was healthy again."""
    lines = site.on(host, "journalctl --output=short-unix --unit=keelson-renew").splitlines()
    pairs = [pair for pair in itertools.pairwise(lines) if "Restarting" in pair[0] and "is healthy" in pair[1]]
    return [[float(line.split()[0]) for line in pair] for pair in pairs]


@pytest.mark.slow
def test_a_cluster_outlives_its_certificates_untouched_and_is_revived_when_they_have_expired(site):
    root = Issued("CN=Example root")
    own, sibling = Issued("CN=Example Kubernetes", root), Issued("CN=Example mail", root)
    settings = {**as_settings(own, root), "kube_users": [{"name": "ops", "roles": ["cluster-admin"], "lifetime": "1h"}]}
    site.boot(workers=2).set(**settings, kube_certificate_lifetime="5m")
    site.play()
    # The admin's own certificate is as short-lived as the others.
    site.play("kubeconfig", kubeconfig_user="ops", kubeconfig_path="ops.conf")
    site.run("sh", "-c", 'cp ops.conf "$KUBECONFIG"')
    last_of_the_first = max(ends(site, *SERVERS))
    hosts.stop("w2")
    members = [site.on(host, "systemctl show --property=InvocationID etcd") for host in SERVERS]

    stranger = Issued("CN=stranger,O=system:masters", sibling, ca=False)
    (site.directory / "stranger.pem").write_text(stranger.pem + sibling.pem + stranger.key_pem)
    context = (
        "config",
        "set-credentials",
        "stranger",
        "--client-certificate=stranger.pem",
        "--client-key=stranger.pem",
    )
    site.kubectl(*context)
    assert "must be logged in" in site.kubectl("--user=stranger", "get", "nodes", status=1)

    site.web_pod("web", "w1")
    site.kubectl("delete", "node", "w2")
    with Traffic(site) as traffic:
        eventually("the first certificates to end", lambda: time.time() > last_of_the_first + 15, 400)
        assert site.kubectl("logs", "web") == "web"
    print(traffic.counts)
    traffic.assert_unharmed()
    assert min(ends(site, *SERVERS)) > time.time()
    assert members == [site.on(host, "systemctl show --property=InvocationID etcd") for host in SERVERS]
    turns = sorted(turn for host in SERVERS for turn in restarts(site, host))
    assert len(turns) >= 9 and all(first[1] < second[0] for first, second in itertools.pairwise(turns))

    for host in SERVERS:
        site.on(host, "systemctl stop keelson-renew.timer keelson-approve.timer; flock /run/keelson/lock true")
        # Or kubelets would go on renewing theirs for as long as the API answers, and the wait would be twice as long.
        site.on(host, "systemctl stop kube-controller-manager")
    eventually("the API to stop answering", lambda: site.run("kubectl", "get", "nodes", status=None).status, 400)
    eventually("every certificate to end", lambda: time.sleep(5) or max(ends(site, *SERVERS)) < time.time(), 400)
    hosts.start("w2")
    assert "a certificate is expired" in site.play("status", status=2).output

    site.set(**settings)
    site.play()
    assert site.ready_nodes() == {*SERVERS, "w1", "w2"}
    assert site.fetch_from("web", f"http://{site.web_pod('back', 'w2')}:8080") == "back"
    assert not site.play().changed_hosts
