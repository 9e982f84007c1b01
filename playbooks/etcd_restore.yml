---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Observe, and decide whether a restore is safe
  hosts: "{{ ['etcd', 'kube_control_plane', 'kube_node'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tags: [always]
  tasks:
    - name: Plan
      ansible.builtin.import_tasks: tasks/plan.yml
      vars: {keelson_operation: restore_search, keelson_seeks_backups: true}

- name: Restore one member of etcd
  hosts: "{{ hostvars.localhost.keelson_plays.restore | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Prove the backup, disturbing nothing that runs
      block:
        - name: Prove
          ansible.builtin.import_tasks: tasks/restore/prove.yml
      always:
        - name: Give up the lock if the backup is refused
          ansible.builtin.import_tasks: tasks/lock/abandon.yml
          when: keelson_restore_begin is not defined
    - name: Replace the data
      ansible.builtin.import_tasks: tasks/restore/replace.yml
      when: not ansible_check_mode

- name: Let the nodes that joined after the backup register again
  hosts: "{{ hostvars.localhost.keelson_restore_plays.restore_rejoin | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Stop the kubelet
      keelson.k8s._step: {name: restore_rejoin}

- name: Build the cluster around it
  ansible.builtin.import_playbook: cluster.yml
  vars:
    keelson_restoring: true
    kube_version: "{{ hostvars.localhost.keelson_restore_versions.kube_version }}"
    etcd_version: "{{ hostvars.localhost.keelson_restore_versions.etcd_version }}"

- name: Finish the restore
  hosts: "{{ hostvars.localhost.keelson_restore_plays.restore_finish | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: See that the API names no lost server
      keelson.k8s._step: {name: restore_settle}
      # With no address to wait for, only Nodes can be left, if their removal was skipped or failed.
      when: keelson_restore.lost_addresses != [] or not keelson_restore_resume.removed | default(false)
    - name: Record that the restore is finished
      keelson.k8s._step: {name: restore_finish}
    - name: Report  # noqa: run-once[task]
      keelson.k8s._report: {of: restore}
      run_once: true

- name: Release the cluster
  ansible.builtin.import_playbook: plays/release.yml
