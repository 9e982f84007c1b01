---
- name: Wait until the host is healthy
  keelson.k8s._step: {name: maintenance_return}

- name: Run kube_maintenance_check
  ansible.builtin.include_tasks: "{{ keelson_plan.hooks[inventory_hostname].kube_maintenance_check }}"
  when: keelson_plan.hooks[inventory_hostname].kube_maintenance_check is defined and not ansible_check_mode
  vars:
    keelson_purpose: "{{ keelson_plan.hooks[inventory_hostname].purpose }}"

- name: Uncordon the node, unless the cordon is the operator's
  keelson.k8s._step: {name: uncordon}
  delegate_to: "{{ keelson_plan.api }}"

- name: Note that the maintenance is over
  keelson.k8s._step: {name: maintenance_end}
