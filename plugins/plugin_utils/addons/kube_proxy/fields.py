"""The fields of a KubeProxyConfiguration. kube-proxy only logs any other, and no host has the program to ask."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

# By section. What is inside any other field is not looked at.
KNOWN = {
    "": "apiVersion bindAddress bindAddressHardFail clusterCIDR configSyncPeriod detectLocalMode enableProfiling "
    "featureGates healthzBindAddress hostnameOverride kind metricsBindAddress mode nodePortAddresses oomScoreAdj "
    "portRange showHiddenMetricsForVersion windowsRunAsService winkernel",
    "clientConnection": "acceptContentTypes burst contentType kubeconfig qps",
    "conntrack": "maxPerCore min tcpBeLiberal tcpCloseWaitTimeout tcpEstablishedTimeout udpStreamTimeout udpTimeout",
    "detectLocal": "bridgeInterface interfaceNamePrefix",
    "iptables": "localhostNodePorts masqueradeAll masqueradeBit minSyncPeriod syncPeriod",
    "ipvs": "excludeCIDRs minSyncPeriod scheduler strictARP syncPeriod tcpFinTimeout tcpTimeout udpTimeout",
    "logging": "flushFrequency format options verbosity vmodule",
    "nftables": "masqueradeAll masqueradeBit minSyncPeriod syncPeriod",
}


def unknown(configuration: Mapping[str, Any]) -> list[str]:
    found = []
    for name, value in configuration.items():
        if name and name in KNOWN:
            inner = value if isinstance(value, dict) else ()
            found += [f"{name}.{each}" for each in inner if each not in KNOWN[name].split()]
        elif name not in KNOWN[""].split():
            found.append(str(name))
    return found
