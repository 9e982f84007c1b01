import json


def test_check_apply_repeat_and_no_key_in_the_output(play, tmp_path):
    pki = tmp_path / "pki"
    ca = {"kind": "ca", "path": f"{pki}/ca.crt", "common_name": "ca"}
    leaf = {"path": f"{pki}/a.crt", "common_name": "a", "ca_path": ca["path"], "sans": ["a.test"], "lifetime": "10m"}
    config = {**leaf, "kind": "kubeconfig", "path": f"{pki}/a.conf", "server": "https://127.0.0.1:6443"}

    def task(arguments, expected, **keywords):
        return {"keelson.k8s.certificate": arguments, "register": "r", "failed_when": f"not ({expected})", **keywords}

    output = play(
        [
            task(leaf, f"r.changed and '{pki}' is not exists", check_mode=True),
            *(task(each, "r.changed and r.reasons == ['the file is missing']") for each in (ca, leaf, config)),
            task(config, "not r.changed and r.reasons == []"),
            task({**leaf, "sans": ["b.test"]}, "r.changed and r.certificate.sans == ['b.test']"),
            task({**leaf, "lifetime": "soon"}, "'is not a duration' in r.msg"),
        ]
    )
    assert '-        "a.test"' in output and '+        "b.test"' in output
    embedded = json.loads((pki / "a.conf").read_text())["users"][0]["user"]["client-key-data"]
    for secret in (embedded, *(key.read_text().splitlines()[2] for key in pki.glob("*.key"))):
        assert secret not in output
