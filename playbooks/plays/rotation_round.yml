---
- name: Observe, and decide on the next phase
  hosts: >-
    {{ '!all' if keelson_first_round is not defined and not hostvars.localhost.keelson_rotation_goes_on | default(false)
       else ['etcd', 'kube_control_plane', 'kube_node'] | select('in', groups) | list or 'localhost' }}
  gather_facts: false
  tasks:
    - name: Plan
      ansible.builtin.import_role: {name: keelson.k8s.pki, tasks_from: rotation_decide}

- name: Hand out the keys of the phase
  hosts: "{{ hostvars.localhost.keelson_plays.rotate | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Rotate
      ansible.builtin.import_role: {name: keelson.k8s.pki, tasks_from: rotation}
