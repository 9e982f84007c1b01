---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Observe and decide
  # A restore that is only checked has no cluster to build, and a rotation may have no phase left.
  hosts: >-
    {{ '!all' if (keelson_restoring is defined and ansible_check_mode)
       or (keelson_rotating is defined and not hostvars.localhost.keelson_rotation_goes_on | default(false))
       else ['etcd', 'kube_control_plane', 'kube_node'] | select('in', groups) | list or 'localhost' }}
  gather_facts: false
  tags: [always, preflight]
  tasks:
    - name: Plan
      ansible.builtin.import_tasks: tasks/plan.yml
      vars: {keelson_operation: cluster}

- name: Catch up with a restore
  hosts: "{{ hostvars.localhost.keelson_plays.missed_restore | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tags: [always]
  tasks:
    - name: Stop the control plane and etcd that serve what a restore has undone
      keelson.k8s._step: {name: fence}
    - name: Remove the note and the unpacked backup of a restore that is over
      keelson.k8s._step: {name: restore_leftovers}

- name: Try a new backup store
  hosts: "{{ hostvars.localhost.keelson_plays.store_trial | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Try
      ansible.builtin.import_role: {name: keelson.k8s.control_plane, tasks_from: store}
      tags: [control_plane]

- name: Prepare, disturbing nothing that runs
  hosts: "{{ hostvars.localhost.keelson_plays.prepare | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: System
      ansible.builtin.import_role: {name: keelson.k8s.host, tasks_from: prepare}
      tags: [always]
    - name: Images
      ansible.builtin.import_role: {name: keelson.k8s.containerd, tasks_from: images}
      tags: [containerd]

- name: Make an upgrade safe
  hosts: "{{ hostvars.localhost.keelson_plays.before_upgrade | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Before an upgrade
      ansible.builtin.import_role: {name: keelson.k8s.control_plane, tasks_from: before_upgrade}
      tags: [pki, etcd, control_plane]

- name: Hand out the record and the keys
  hosts: "{{ hostvars.localhost.keelson_plays.pki | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Keys
      ansible.builtin.import_role: {name: keelson.k8s.pki, tasks_from: prepare}
      tags: [pki]

- name: Bootstrap etcd
  hosts: "{{ hostvars.localhost.keelson_plays.etcd_bootstrap | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Bootstrap
      ansible.builtin.import_role: {name: keelson.k8s.etcd, tasks_from: bootstrap}
      tags: [etcd]

- name: Start etcd
  hosts: "{{ hostvars.localhost.keelson_plays.etcd | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Start
      ansible.builtin.import_role: {name: keelson.k8s.etcd, tasks_from: start}
      tags: [etcd]

- name: Join and restart etcd, one member at a time
  hosts: "{{ hostvars.localhost.keelson_plays.etcd_rolling | default('!all', true) }}"
  serial: 1
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Renew the lock
      ansible.builtin.import_tasks: tasks/lock/renew.yml
      tags: [always]
    - name: Roll
      ansible.builtin.import_role: {name: keelson.k8s.etcd, tasks_from: roll}
      tags: [etcd]

- name: Start the control plane
  hosts: "{{ hostvars.localhost.keelson_plays.control_plane | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Balancers first, so that nodes find the servers before a controller misses them
      ansible.builtin.import_role: {name: keelson.k8s.node, tasks_from: network}
      tags: [node]
    - name: Start
      ansible.builtin.import_role: {name: keelson.k8s.control_plane, tasks_from: start}
      tags: [control_plane]

- name: Restart the control plane, one host at a time
  hosts: "{{ hostvars.localhost.keelson_plays.control_plane_rolling | default('!all', true) }}"
  serial: 1
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Renew the lock
      ansible.builtin.import_tasks: tasks/lock/renew.yml
      tags: [always]
    - name: Roll
      ansible.builtin.import_role: {name: keelson.k8s.control_plane, tasks_from: roll}
      tags: [control_plane]

- name: Register the nodes
  hosts: "{{ hostvars.localhost.keelson_plays.register | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Renew the lock, as the downloads may have taken long
      ansible.builtin.import_tasks: tasks/lock/renew.yml
      tags: [always]
    - name: Register
      ansible.builtin.import_role: {name: keelson.k8s.node, tasks_from: register}
      tags: [node]

- name: Start the nodes
  hosts: "{{ hostvars.localhost.keelson_plays.nodes | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Start
      ansible.builtin.import_role: {name: keelson.k8s.node, tasks_from: start}
      tags: [node]

- name: Restart what runs on nodes, in batches
  hosts: "{{ hostvars.localhost.keelson_plays.nodes_rolling | default('!all', true) }}"
  serial: "{{ hostvars.localhost.keelson_plays.node_batches | default([1]) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Renew the lock
      ansible.builtin.import_tasks: tasks/lock/renew.yml
      tags: [always]
    - name: Drain, for a new minor version
      ansible.builtin.import_tasks: tasks/maintenance/begin.yml
      tags: [node]
    - name: Runtime
      ansible.builtin.import_role: {name: keelson.k8s.containerd, tasks_from: roll}
      tags: [containerd]
    - name: Kubelet
      ansible.builtin.import_role: {name: keelson.k8s.node, tasks_from: roll}
      tags: [node]
    - name: Check and uncordon
      ansible.builtin.import_tasks: tasks/maintenance/end.yml
      tags: [node]

- name: Approve the nodes, apply the add-ons and verify
  hosts: "{{ hostvars.localhost.keelson_plays.api | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Approve
      ansible.builtin.import_role: {name: keelson.k8s.node, tasks_from: approve}
      tags: [node]
    - name: Add-ons
      ansible.builtin.import_role: {name: keelson.k8s.addons, tasks_from: apply}
      tags: [addons]

- name: Clear what an add-on has left on the nodes
  hosts: "{{ hostvars.localhost.keelson_plays.policy_rules | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Clear
      ansible.builtin.import_role: {name: keelson.k8s.addons, tasks_from: clear}
      tags: [addons]

- name: Migrate stored objects
  hosts: "{{ hostvars.localhost.keelson_plays.migrate | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Renew the lock
      ansible.builtin.import_tasks: tasks/lock/renew.yml
      tags: [always]
    - name: Migrate
      ansible.builtin.import_role: {name: keelson.k8s.control_plane, tasks_from: migrate}
      tags: [control_plane]

- name: Release the cluster
  ansible.builtin.import_playbook: plays/release.yml

- name: Conclude
  ansible.builtin.import_playbook: plays/conclude.yml
