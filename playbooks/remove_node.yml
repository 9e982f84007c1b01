---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Observe and decide
  hosts: "{{ ['etcd', 'kube_control_plane', 'kube_node'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Plan
      ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: decide_hosts}
      vars:
        keelson_operation: remove_node

- name: Drain
  hosts: "{{ hostvars.localhost.keelson_plays.drain | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Drain the node
      keelson.k8s.drain:
        url: "{{ item.url }}"
        node: "{{ item.node }}"
        purpose: removal
        timeout: "{{ item.timeout }}"
        dead: "{{ item.dead }}"
      delegate_to: "{{ keelson_plan.steps.api[inventory_hostname] }}"
      loop: "{{ keelson_plan.steps.drain[inventory_hostname] }}"
      loop_control:
        label: "{{ item.node }}"
    - name: Renew the hold
      ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: renew}

- name: Tell the hosts that stay
  hosts: "{{ hostvars.localhost.keelson_plays.stay | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Update the balancer, the routes and the backups' list of members
      keelson.k8s.converge:
        order: "{{ keelson_plan.steps.tell[inventory_hostname] }}"
      when: inventory_hostname in keelson_plan.steps.tell
    - name: Record
      ansible.builtin.import_role: {name: keelson.k8s.pki, tasks_from: prepare}

- name: Withdraw
  hosts: "{{ hostvars.localhost.keelson_plays.withdraw | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Stop the kubelet and the control plane, and hand over etcd's lead
      keelson.k8s.leave:
        step: withdraw
        order: "{{ keelson_plan.steps.withdraw[inventory_hostname] }}"

- name: Leave the cluster
  hosts: "{{ hostvars.localhost.keelson_plays.forget | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Remove the etcd member and the Node
      keelson.k8s.leave:
        step: forget
        order: "{{ keelson_plan.steps.forget[inventory_hostname] }}"
      delegate_to: "{{ keelson_plan.steps.api[inventory_hostname] }}"
    - name: Kubeconfig
      ansible.builtin.import_role: {name: keelson.k8s.addons, tasks_from: kubeconfig}

- name: Back up the cluster as it is now
  hosts: "{{ hostvars.localhost.keelson_plays.backup | default('!all', true) }}"
  gather_facts: false
  become: true
  tasks:
    - name: Back up on a host that stays
      keelson.k8s.etcd_backup:
        order: "{{ keelson_plan.steps.backup[inventory_hostname] }}"
      register: keelson_newer_backup

- name: Clean the hosts
  ansible.builtin.import_playbook: plays/clean.yml

- name: Release the cluster
  ansible.builtin.import_playbook: plays/release.yml

- name: Conclude
  ansible.builtin.import_playbook: plays/conclude.yml
