---
- name: Remove all that was installed
  keelson.k8s.leave:
    step: clean
    order: "{{ keelson_plan.steps.clean[inventory_hostname] | combine({'newer_backup': keelson_newer}) }}"
  vars:
    keelson_maker: "{{ keelson_plan.steps.backup | default([]) | first | default(inventory_hostname) }}"
    keelson_newer: "{{ hostvars[keelson_maker].keelson_newer_backup.label | default(none) }}"
  register: keelson_cleaned

- name: Say what stays
  keelson.k8s.conclude:
    lines: "{{ [inventory_hostname] | product(keelson_cleaned.lines) | map('join', ': ') | list }}"
  when: keelson_cleaned.lines | length > 0
