---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Observe, and decide whether a restore is safe
  hosts: "{{ ['etcd', 'kube_control_plane', 'kube_node'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tags: [always]
  tasks:
    - name: Observe
      ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: observe}
      vars:
        keelson_seeks_backups: true
    - name: Decide
      ansible.builtin.import_role: {name: keelson.k8s.etcd, tasks_from: restore_decide}

- name: Restore one member of etcd
  hosts: "{{ hostvars.localhost.keelson_restore_hosts | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Prove the backup, disturbing nothing that runs
      block:
        - name: Prove
          ansible.builtin.import_role: {name: keelson.k8s.etcd, tasks_from: restore_prove}
      always:
        - name: Let go of the cluster if the backup is refused
          ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: let_go}
          when: keelson_restore_begun is not defined
    - name: Replace the data
      ansible.builtin.import_role: {name: keelson.k8s.etcd, tasks_from: restore_replace}
      when: not ansible_check_mode

- name: Let the nodes that joined after the backup register again
  hosts: "{{ hostvars.localhost.keelson_restore_unknown | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Stop the kubelet
      keelson.k8s.restore_step:
        step: stop_kubelet

- name: Build the cluster around it
  ansible.builtin.import_playbook: cluster.yml
  vars:
    keelson_restoring: true
    kube_version: "{{ hostvars.localhost.keelson_restore_versions.kube_version }}"
    etcd_version: "{{ hostvars.localhost.keelson_restore_versions.etcd_version }}"

- name: Finish the restore
  hosts: "{{ hostvars.localhost.keelson_restore_hosts | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Finish
      ansible.builtin.import_role: {name: keelson.k8s.etcd, tasks_from: restore_finish}
      when: not ansible_check_mode

- name: Release the cluster
  ansible.builtin.import_playbook: plays/release.yml
