---
- name: Stop the control plane and etcd
  keelson.k8s.restore_step:
    step: halt
  when: inventory_hostname in keelson_restore.steps.halt | default([])

- name: Set the old data aside, take the keys, and start one member on the snapshot
  keelson.k8s.restore_step:
    step: adopt
    order: "{{ keelson_restore.steps.adopt[inventory_hostname] | combine({'keys': keelson_keys}) }}"
  vars:
    keelson_keys: "{{ hostvars[keelson_restore_open.seed].keelson_restore_begun.sealed[inventory_hostname] }}"
  when: inventory_hostname in keelson_restore.steps.adopt

- name: Renew the hold
  ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: renew}

- name: Start an API server and a second member, and remove the Nodes of lost servers
  keelson.k8s.restore_step:
    step: "{{ keelson_step }}"
    order: "{{ keelson_restore.steps[keelson_step][inventory_hostname] }}"
  vars:
    keelson_step: "{{ 'join' if inventory_hostname in keelson_restore.steps.join | default([]) else 'tidy' }}"
  when: inventory_hostname in keelson_restore.steps[keelson_step] | default([])
  register: keelson_restore_tidied

- name: Hand on the versions, and the nodes that the backup lacks  # noqa: run-once[task]
  ansible.builtin.set_fact:
    keelson_restore_versions: "{{ keelson_restore.versions }}"
    keelson_restore_unknown: "{{ keelson_tidied | map(attribute='unknown') | flatten }}"
  vars:
    keelson_tidied: "{{ keelson_restore.steps.tidy | default([]) | map('extract', hostvars, 'keelson_restore_tidied') }}"
  delegate_to: localhost
  delegate_facts: true
  run_once: true
