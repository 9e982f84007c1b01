"""A real Prometheus, configured as docs/monitoring.md says."""

import json
import re

import pytest
import yaml

from lab import debian, layout
from tests.cluster.site import CHECKOUT, eventually

GUIDE = (CHECKOUT / "docs/monitoring.md").read_text()
TEXTFILE = "/var/lib/node-exporter/keelson.prom"


@pytest.mark.slow
def test_prometheus_scrapes_the_control_plane_and_promtool_accepts_the_textfile(single):
    site = single
    settings, scraping = (yaml.safe_load(block) for block in re.findall(r"^```yaml\n(.*?)^```", GUIDE, re.M | re.S)[:2])
    site.set(**settings)
    site.play()
    assert not site.play().changed_hosts

    site.on("cp1", "keelson backup && systemctl start keelson-metrics.service")
    metrics = site.on("cp1", f"cat {TEXTFILE}") + "\n"
    site.run(debian.prometheus() / "promtool", "check", "metrics", stdin=metrics)
    alerted = set(re.findall(r"keelson_\w+", (CHECKOUT / "docs/alerts.yml").read_text()))
    assert alerted <= set(re.findall(r"^keelson_\w+", metrics, re.M))

    site.kubectl("create", "serviceaccount", "prometheus")
    site.kubectl("create", "clusterrole", "scraper", "--verb=get", "--non-resource-url=/metrics")
    site.kubectl(
        "create", "clusterrolebinding", "scraper", "--clusterrole=scraper", "--serviceaccount=default:prometheus"
    )
    (site.directory / "token").write_text(site.kubectl("create", "token", "prometheus"))
    (site.directory / "ca.crt").write_text(site.on("cp1", "cat /etc/kubernetes/pki/ca.crt"))
    # It runs on the workstation, not in a pod.
    for job in scraping["scrape_configs"]:
        job["kubernetes_sd_configs"][0]["kubeconfig_file"] = str(layout.KUBECONFIG)
    config = yaml.safe_dump({**scraping, "global": {"scrape_interval": "1s"}})
    (site.directory / "prometheus.yml").write_text(config.replace("/var/run/secrets/kubernetes.io/serviceaccount/", ""))

    def scraped():
        names = "etcd_server_has_leader|scheduler_pending_pods|node_collector_zone_size|up"
        query = ("--data-urlencode", f'query={{__name__=~"{names}"}} == 1 or scheduler_pending_pods')
        found = json.loads(site.run("curl", "--silent", "--fail", "127.0.0.1:9090/api/v1/query", *query).output)
        series = [each["metric"] for each in found["data"]["result"]]
        assert {each["__name__"] for each in series} == set(names.split("|")), series
        return {each["job"] for each in series if each["__name__"] == "up"}

    # Debian's build looks in /etc and /var by default.
    flags = ("--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:9090")
    with site.start(debian.prometheus() / "prometheus", *flags) as prometheus:
        try:
            eventually("all three", lambda: scraped() == {"etcd", "kube-controller-manager", "kube-scheduler"}, 60)
        finally:
            prometheus.kill()

    site.set()
    site.play()
    site.on("cp1", f"test ! -e {TEXTFILE}")
    assert "metrics" not in site.kubectl("get", "services,endpointslices", "--namespace=kube-system", "--output=name")
