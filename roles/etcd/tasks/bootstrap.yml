---
- name: Bootstrap etcd
  keelson.k8s._step: {name: etcd_bootstrap}

- name: Wait for its first quorum
  keelson.k8s._step: {name: etcd_quorum}

- name: Claim the external etcd, if it is empty
  keelson.k8s._step: {name: external_claim}
