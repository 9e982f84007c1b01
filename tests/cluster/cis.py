"""The CIS Kubernetes Benchmark 1.12, sections 1 to 4, as questions to running hosts.

A unit stands where the benchmark has a static pod's manifest.
"""

import json
import re

API, MANAGER, SCHEDULER = "kube-apiserver", "kube-controller-manager", "kube-scheduler"
UNITS, HOME, PKI = "/etc/systemd/system", "/etc/kubernetes", "/etc/kubernetes/pki"
STRONG = re.compile(r"TLS_ECDHE_(ECDSA|RSA)_WITH_(AES_\d+_GCM_SHA\d+|CHACHA20_POLY1305(_SHA256)?)")


def verdicts(site, host, node):
    """By the number of each check, whether it is met: those of section 4 by `node`, the others by `host`."""
    api, manager, scheduler, etcd, kubelet_flags = (
        dict(
            word.removeprefix("--").partition("=")[::2]
            for word in site.command_line(node if unit == "kubelet" else host, unit)[1:]
        )
        for unit in (API, MANAGER, SCHEDULER, "etcd", "kubelet")
    )
    kubelet = json.loads(site.kubectl("get", f"--raw=/api/v1/nodes/{node}/proxy/configz"))["kubeletconfig"]
    plugins, unplugged = (api.get(f"{word}-admission-plugins", "").split(",") for word in ("enable", "disable"))
    modes, policy = api["authorization-mode"].split(","), json.loads(site.on(host, f"cat {api['audit-policy-file']}"))
    proxy = json.loads(site.get("configmap", "kube-proxy", "--namespace=kube-system")["data"]["config.conf"])
    (providers,) = (
        each["providers"] for each in json.loads(site.on(host, f"cat {api['encryption-provider-config']}"))["resources"]
    )
    kubeconfig_of_proxy = "/var/lib/kubelet/pods/*/volumes/kubernetes.io~configmap/config/kubeconfig.conf"

    def at_most(mode, paths, on=host):
        return not any(int(found, 8) & ~mode for found in site.on(on, f"stat -Lc %a {paths}").split())

    def owned(paths, owner="root:root", on=host):
        return set(site.on(on, f"stat -Lc %U:%G {paths}").split()) == {owner}

    def private(section, first, *files, on=host):
        """The benchmark asks of each file in turn for mode 600 and for root as the owner."""
        pairs = [answer for paths in files for answer in (at_most(0o600, paths, on), owned(paths, on=on))]
        return {f"{section}.{number}": answer for number, answer in enumerate(pairs, first)}

    def numbered(section, first, *answers):
        return {f"{section}.{number}": bool(answer) for number, answer in enumerate(answers, first)}

    def has(flags, *names):
        return all(flags.get(name) for name in names)

    def strong(ciphers):
        return ciphers and all(map(STRONG.fullmatch, ciphers))

    return {
        **private(
            "1.1", 1, *(f"{UNITS}/{unit}.service" for unit in (API, MANAGER, SCHEDULER, "etcd")), "/etc/cni/net.d/*"
        ),
        **numbered("1.1", 11, at_most(0o700, etcd["data-dir"]), owned(etcd["data-dir"], "etcd:etcd")),
        **private("1.1", 13, f"{HOME}/*admin.conf", f"{HOME}/scheduler.conf", f"{HOME}/controller-manager.conf"),
        "1.1.19": owned(f"$(find {PKI})"),
        "1.1.20": at_most(0o644, f"$(find {PKI} -name '*.crt')"),
        "1.1.21": at_most(0o600, f"$(find {PKI} -name '*.key')"),
        "1.2.1": api.get("anonymous-auth") == "false",
        "1.2.2": "token-auth-file" not in api,
        "1.2.3": "DenyServiceExternalIPs" in plugins,
        "1.2.4": has(api, "kubelet-client-certificate", "kubelet-client-key"),
        "1.2.5": has(api, "kubelet-certificate-authority"),
        **numbered("1.2", 6, "AlwaysAllow" not in modes, "Node" in modes, "RBAC" in modes),
        **numbered("1.2", 9, "EventRateLimit" in plugins, "AlwaysAdmit" not in plugins, "AlwaysPullImages" in plugins),
        **numbered("1.2", 12, "ServiceAccount" not in unplugged, "NamespaceLifecycle" not in unplugged),
        **numbered("1.2", 14, "NodeRestriction" in plugins, api.get("profiling") == "false", api.get("audit-log-path")),
        "1.2.17": int(api.get("audit-log-maxage", 0)) >= 30,
        "1.2.18": int(api.get("audit-log-maxbackup", 0)) >= 10,
        "1.2.19": int(api.get("audit-log-maxsize", 0)) >= 100,
        "1.2.20": api.get("request-timeout") not in ("0", "0s"),
        "1.2.21": api.get("service-account-lookup") != "false",
        "1.2.22": has(api, "service-account-key-file"),
        "1.2.23": has(api, "etcd-certfile", "etcd-keyfile"),
        "1.2.24": has(api, "tls-cert-file", "tls-private-key-file"),
        **numbered(
            "1.2", 25, *(api.get(flag) for flag in ("client-ca-file", "etcd-cafile", "encryption-provider-config"))
        ),
        "1.2.28": providers[0].keys() <= {"aescbc", "kms", "secretbox"},
        "1.2.29": strong(api.get("tls-cipher-suites", "").split(",")),
        "1.2.30": api.get("service-account-extend-token-expiration") == "false",
        "1.3.1": has(manager, "terminated-pod-gc-threshold"),
        "1.3.2": manager.get("profiling") == "false",
        "1.3.3": manager.get("use-service-account-credentials") == "true",
        **numbered("1.3", 4, manager.get("service-account-private-key-file"), manager.get("root-ca-file")),
        "1.3.6": "RotateKubeletServerCertificate=false" not in manager.get("feature-gates", ""),
        "1.3.7": manager.get("bind-address") == "127.0.0.1",
        **numbered("1.4", 1, scheduler.get("profiling") == "false", scheduler.get("bind-address") == "127.0.0.1"),
        **numbered(
            "2", 1, has(etcd, "cert-file", "key-file"), etcd.get("client-cert-auth") == "true", "auto-tls" not in etcd
        ),
        "2.4": has(etcd, "peer-cert-file", "peer-key-file"),
        **numbered("2", 5, etcd.get("peer-client-cert-auth") == "true", "peer-auto-tls" not in etcd),
        "2.7": not site.on(host, f"cmp -s {etcd['trusted-ca-file']} {api['client-ca-file']} && echo same; true"),
        "3.1.1": "client-certificate-data" not in site.kubectl("config", "view"),
        "3.1.2": "token:" not in site.kubectl("config", "view"),
        "3.1.3": "bootstrap.kubernetes.io/token" not in site.kubectl("get", "secrets", "--namespace=kube-system"),
        "3.2.1": bool(policy["rules"]),
        "3.2.2": policy["rules"][-1] == {"level": "Metadata"} and "Request" not in json.dumps(policy["rules"][:2]),
        **private("4.1", 1, f"{UNITS}/kubelet.service", kubeconfig_of_proxy, kubelet_flags["kubeconfig"], on=node),
        **numbered("4.1", 7, at_most(0o644, f"{PKI}/ca.crt", node), owned(f"{PKI}/ca.crt", on=node)),
        **private("4.1", 9, kubelet_flags["config"], on=node),
        "4.2.1": not kubelet["authentication"]["anonymous"]["enabled"],
        "4.2.2": kubelet["authorization"]["mode"] != "AlwaysAllow",
        "4.2.3": has(kubelet["authentication"]["x509"], "clientCAFile"),
        "4.2.4": not kubelet.get("readOnlyPort"),
        "4.2.5": kubelet.get("streamingConnectionIdleTimeout") != "0s",
        "4.2.6": kubelet["makeIPTablesUtilChains"],
        "4.2.7": "hostname-override" not in kubelet_flags,
        "4.2.8": kubelet["eventRecordQPS"] > 0,
        "4.2.9": has(kubelet, "tlsCertFile", "tlsPrivateKeyFile"),
        **numbered("4.2", 10, kubelet.get("rotateCertificates"), kubelet.get("serverTLSBootstrap")),
        "4.2.12": strong(kubelet.get("tlsCipherSuites")),
        **numbered("4.2", 13, kubelet["podPidsLimit"] > 0, kubelet.get("seccompDefault")),
        "4.3.1": proxy.get("metricsBindAddress", "127.0.0.1").startswith("127.0.0.1"),
    }
