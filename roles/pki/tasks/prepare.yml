---
- name: Record which cluster the host belongs to
  keelson.k8s.cluster_record:
    record: "{{ keelson_plan.steps.claim[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.claim | default([])

- name: Make what keys are missing, and seal them for the hosts that lack them
  keelson.k8s.cluster_keys:
    offer: "{{ keelson_plan.steps.keys_offer[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.keys_offer | default([])
  delegate_to: "{{ keelson_plan.steps.keys_offer[inventory_hostname].donor | default(inventory_hostname) }}"
  register: keelson_offered

- name: Take the cluster's keys, and issue root's credentials
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.pki_start[inventory_hostname] }}"
    cluster_keys: >-
      {{ hostvars[keelson_plan.steps.keys_offer | first].keelson_offered.sealed[inventory_hostname]
         if inventory_hostname in keelson_plan.steps.keys_accept | default([]) else omit }}
  when: inventory_hostname in keelson_plan.steps.pki_start | default([])
