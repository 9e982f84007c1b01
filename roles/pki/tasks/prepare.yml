---
- name: Record which cluster the host belongs to
  keelson.k8s._step: {name: record}

- name: Make what keys are missing, and seal them for the hosts that lack them
  keelson.k8s._step: {name: keys_offer}
  delegate_to: "{{ keelson_plan.key_donor | default(inventory_hostname) }}"
  register: keelson_keys_offer

- name: Take the cluster's keys, and issue root's credentials
  keelson.k8s._step: {name: pki_start}
