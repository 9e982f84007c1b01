---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Observe and decide
  hosts: "{{ ['etcd', 'kube_control_plane', 'kube_node'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tags: [always]
  tasks:
    - name: Plan
      ansible.builtin.import_tasks: tasks/plan.yml
      # So that the survey takes no lock, and leaves nothing on a host.
      check_mode: "{{ ansible_check_mode or keelson_adopting == 'survey' }}"
      vars:
        keelson_operation: adopt
        keelson_adopting: "{{ adopt_step | default('', true) | string | trim | lower or 'survey' }}"

- name: Prepare, stopping nothing that runs
  hosts: "{{ hostvars.localhost.keelson_plays.adopt | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Save the way back, download the binaries and take the keys
      keelson.k8s._step: {name: adopt_prepare}
    - name: Grant our roles
      keelson.k8s._step: {name: adopt_admit}
    - name: Seal the keys that other servers lack
      keelson.k8s._step: {name: adopt_offer}
      register: keelson_adopt_offer
    - name: Issue our certificates, and start the balancer
      keelson.k8s._step: {name: adopt_equip}
    - name: Back up etcd and the keys
      keelson.k8s._step: {name: adopt_backup}
    - name: Record that an undo has begun
      keelson.k8s._step: {name: adopt_begin}

- name: Swap kubelets, in batches
  hosts: "{{ hostvars.localhost.keelson_plays.swap_nodes_rolling | default('!all', true) }}"
  serial: "{{ hostvars.localhost.keelson_plays.node_batches | default([1]) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Renew the lock
      ansible.builtin.import_tasks: tasks/lock/renew.yml
    - name: Move the kubelet to our unit, and see that its containers run on
      keelson.k8s._step: {name: swap_kubelet}
    - name: Approve the certificate that it serves with
      keelson.k8s._step: {name: swap_approve}
      delegate_to: "{{ keelson_plan.api }}"

- name: Move etcd and the control plane, one host at a time
  hosts: "{{ hostvars.localhost.keelson_plays.servers_rolling | default('!all', true) }}"
  serial: 1
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Renew the lock
      ansible.builtin.import_tasks: tasks/lock/renew.yml
    - name: Move the servers to our units
      keelson.k8s._step: {name: swap_servers}
    - name: Give the servers back
      keelson.k8s._step: {name: return_servers}

- name: Give kubelets back, in batches
  hosts: "{{ hostvars.localhost.keelson_plays.return_nodes_rolling | default('!all', true) }}"
  serial: "{{ hostvars.localhost.keelson_plays.node_batches | default([1]) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Renew the lock
      ansible.builtin.import_tasks: tasks/lock/renew.yml
    - name: Give the kubelet back
      keelson.k8s._step: {name: return_kubelet}

- name: Finish the step
  hosts: "{{ hostvars.localhost.keelson_plays.adopt_end | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Install the timers
      keelson.k8s._step: {name: adopt_timers}
    - name: Record how far the adoption is
      keelson.k8s._step: {name: adopt_record}
    - name: Put the old certificates and files back
      keelson.k8s._step: {name: return_files}
    - name: Take our roles and notes out of the cluster
      keelson.k8s._step: {name: return_api}
    - name: Remove our programs and records
      keelson.k8s._step: {name: erase}
    - name: Delete kubeadm's join tokens
      keelson.k8s._step: {name: commit_api}
    - name: Discard the way back
      keelson.k8s._step: {name: commit_host}

- name: Release the cluster
  ansible.builtin.import_playbook: plays/release.yml

- name: Conclude
  ansible.builtin.import_playbook: plays/conclude.yml
