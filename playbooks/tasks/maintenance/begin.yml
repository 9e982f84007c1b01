---
- name: Wait until the cluster can spare the host
  keelson.k8s._step: {name: maintenance_begin}

- name: Drain the node
  keelson.k8s._step: {name: drain}
  delegate_to: "{{ keelson_plan.api }}"

- name: Renew the lock
  ansible.builtin.import_tasks: ../lock/renew.yml

# A task may ignore check mode, so a preview runs none.
- name: Run kube_maintenance_tasks
  ansible.builtin.include_tasks: "{{ keelson_plan.hooks[inventory_hostname].kube_maintenance_tasks }}"
  when: keelson_plan.hooks[inventory_hostname].kube_maintenance_tasks is defined and not ansible_check_mode
  vars:
    keelson_purpose: "{{ keelson_plan.hooks[inventory_hostname].purpose }}"
