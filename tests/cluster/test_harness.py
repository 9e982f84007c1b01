"""What other tests rely on: a ready-made cluster is as good as a new one, and `Traffic` notices harm."""

import pytest

from tests.cluster.site import eventually
from tests.cluster.traffic import Traffic


@pytest.mark.slow
def test_traffic_counts_each_kind_of_harm(single):
    with Traffic(single, through="cp1") as traffic:
        assert not single.play().changed_hosts
    print(traffic.counts)
    traffic.assert_unharmed()
    assert min(traffic.counts.writes_acknowledged, traffic.counts.reads, traffic.counts.calls) > 0

    with Traffic(single, through="cp1") as traffic:
        service = single.get("service", "traffic")["spec"]["clusterIP"]
        eventually("a write", lambda: single.get("configmap", "traffic-0").get("data"))
        single.kubectl("patch", "configmap", "traffic-0", "--type=merge", '--patch={"data": {"0": null}}')
        single.kubectl("delete", "service", "traffic")
        eventually("the Service to go", lambda: not single.on("cp1", f"curl -s -m 1 {service}", status=None))
        single.on("cp1", "systemctl stop keelson-balancer; sleep 1; systemctl start keelson-balancer")
    counts = traffic.counts
    print(counts)
    assert counts.writes_lost == 1
    assert min(counts.writes_not_mended_by_a_retry, counts.reads_failed, counts.calls_failed) > 0
    with pytest.raises(AssertionError, match=r"read failed after .*ConnectionRefusedError"):
        traffic.assert_unharmed()
    assert single.get("all,configmaps,poddisruptionbudgets", "--selector=app=traffic")["items"] == []
