---
- name: Renew the hold
  ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: renew}

- name: Stop the host's servers, if it is to reboot
  keelson.k8s.turn:
    step: withdraw
    order: "{{ keelson_plan.steps.turn[inventory_hostname].order }}"
  register: keelson_withdrawn

- name: Reboot  # noqa: no-handler
  ansible.builtin.reboot:
    msg: Maintenance by keelson.k8s
    reboot_timeout: "{{ keelson_plan.steps.turn[inventory_hostname].reboot_timeout }}"
  when: keelson_withdrawn is changed
