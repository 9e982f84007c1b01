---
# A play of its own: a host that add_host changes counts as inside the limit until the play ends.
- name: Read the inventory
  hosts: "{{ ['etcd', 'kube_control_plane', 'kube_node', 'kube-master', 'kube-node'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tags: [always]
  tasks:
    - name: Add what a Kubespray inventory leaves unsaid
      ansible.builtin.add_host:
        name: "{{ item.name }}"
        groups: "{{ item.groups }}"
        ansible_ssh_common_args: "{{ item.jump | default(omit) }}"
      loop: "{{ query('keelson.k8s._regrouping') }}"
      loop_control:
        label: "{{ item.name }}"
      changed_when: false
