---
- name: Complete a Kubespray inventory
  ansible.builtin.add_host:
    name: "{{ item.name }}"
    groups: "{{ item.groups }}"
    ansible_ssh_common_args: "{{ item.jump | default(omit) }}"
  loop: "{{ query('keelson.k8s.regrouping') }}"
  loop_control:
    label: "{{ item.name }}"
  changed_when: false
