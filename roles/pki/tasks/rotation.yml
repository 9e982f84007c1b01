---
- name: Back up on the host, before the first step or after the last
  keelson.k8s.etcd_backup:
    order: "{{ keelson_plan.steps.backup[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.backup | default([])

- name: Serve the API with a certificate of the new CA
  keelson.k8s.rotate:
    step: serve
    order: {}
  when: inventory_hostname in keelson_plan.steps.serve | default([])

- name: Rewrite every Secret, and see in etcd that none has the old key
  keelson.k8s.rotate:
    step: rewrite
    order: "{{ keelson_plan.steps.rewrite[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.rewrite | default([])

- name: Record the phase
  keelson.k8s.cluster_record:
    record: "{{ keelson_plan.steps.claim[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.claim | default([])

- name: Make the keys of the phase, and seal them for the other hosts
  keelson.k8s.rotate:
    step: shape
    order: "{{ keelson_plan.steps.shape[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.shape | default([])
  register: keelson_shaped

- name: Take the keys of the phase
  keelson.k8s.cluster_keys:
    accept: "{{ hostvars[keelson_plan.steps.accept[inventory_hostname]].keelson_shaped.sealed[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.accept | default([])

- name: Summary  # noqa: run-once[task]
  keelson.k8s.conclude:
    lines: "{{ keelson_plan.summary }}"
  run_once: true

- name: Say whether another round follows  # noqa: run-once[task]
  ansible.builtin.set_fact:
    keelson_rotation_goes_on: "{{ keelson_plan.goes_on }}"
    keelson_plays: {}
  delegate_to: localhost
  delegate_facts: true
  run_once: true
