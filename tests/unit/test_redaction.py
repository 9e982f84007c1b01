"""What the status report leaves out of units and journals, and what it keeps."""

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.status import redaction
from ansible_collections.keelson.k8s.plugins.plugin_utils.cluster import hosts
from ansible_collections.keelson.k8s.plugins.plugin_utils.settings import secret_values

WORD = "hunter2hunter2ab"


@pytest.mark.parametrize(
    "line",
    [
        f"ExecStart=/bin/a --of-the-site={WORD} --v=2",
        f'Environment="ETCD_ANY=two words {WORD}"',
        f'FLAG: --oidc-client-secret="{WORD}"',
        f'{{"variable-name":"ETCD_ANY","variable-value":"{WORD}"}}',
        f"container &Container{{Env:[]EnvVar{{EnvVar{{Name:a,Value:{WORD},ValueFrom:nil,}}}}",
        f'invalid argument "{WORD}" for "--any" flag',
        f"joining with abc123.{WORD}.",
        f"Authorization: Bearer {WORD}",
        f"eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJhIn0.{WORD}",
        f"proxyconnect http://me:{WORD}@proxy:3128",
        f'Get "https://store.example/a?X-Amz-Signature={WORD}": EOF',
        f'{{"password": "{WORD}"}}',
        f"a[1]: -----BEGIN EC PRIVATE KEY-----\na[1]: {WORD}\na[1]: -----END EC PRIVATE KEY-----",
        f'"Probe failed" output="{WORD}"',
        f'"Probe failed" output=<\nkubelet[7]: \t<a> b\nkubelet[7]: \t{WORD}\nkubelet[7]:  >',
        f'"Exec lifecycle hook failed" execCommand=["sh","-c","mysql -p{WORD}"] pod="a/b"',
        f'"ExecSync cmd from runtime service failed" cmd=["sh","-c","redis-cli -a {WORD} ping"]',
        f"err=\"command 'mysql -p{WORD}' exited with 1: \"",
        f'unable to start container process: exec: "migrate --db-pass {WORD}": executable file not found',
        f"&Container{{Name:a,Command:[],Args:[-p {WORD}],WorkingDir:,}}",
    ],
)
def test_a_secret_goes_and_the_next_line_stays(line):
    cleaned = redaction.redacted(f"{line}\nnext")
    assert WORD not in cleaned and redaction.HIDDEN in cleaned and cleaned.endswith("\nnext")


def test_paths_addresses_numbers_and_switches_stay():
    line = (
        "--tls-private-key-file=/etc/kubernetes/pki/apiserver.key --etcd-servers=https://192.0.2.1:2379 --v=2 "
        "--service-cluster-ip-range=10.96.0.0/12,fd00::/108 --profiling=false --authorization-mode=Node,RBAC "
        "--audit-webhook-mode=batch"
    )
    assert redaction.redacted(line) == line


@pytest.mark.parametrize(
    "variables",
    [
        {"ansible_become_password": WORD},
        {"https_proxy": f"http://me:{WORD}@proxy:3128"},
        {"external_vsphere_password": WORD},
        {"kube_bootstrap_token": WORD},
        {"etcd_backup_rclone_config": {"s3": {"type": "s3", "secret_access_key": WORD}}},
        {"etcd_backup_rclone_config": f"[s3]\ntype = s3\nsecret_access_key = {WORD}\n"},
        {"kube_apiserver_extra_args": {"of-the-site": WORD}},
        {"kube_helm_releases": [{"name": "kubelet", "values": {"db": {"password": WORD}}}]},
        {"kube_extra_manifests": [{"definition": {"kind": "Secret", "stringData": {"a": WORD}}}]},
    ],
)
def test_the_inventorys_secrets_are_known_even_in_a_value_that_is_refused(variables):
    found = secret_values.of(variables, hosts.all_declarations())
    assert WORD in found and "kubelet" not in found
