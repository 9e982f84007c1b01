---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Observe and decide
  hosts: "{{ ['etcd', 'kube_control_plane', 'kube_node'] | select('in', groups) | list or 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Plan
      ansible.builtin.import_tasks: tasks/plan.yml
      vars: {keelson_operation: remove_node}

- name: Drain
  hosts: "{{ hostvars.localhost.keelson_plays.removal_drain | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Drain the node
      keelson.k8s._step: {name: removal_drain}
      delegate_to: "{{ keelson_plan.api }}"
    - name: Renew the lock
      ansible.builtin.import_tasks: tasks/lock/renew.yml

- name: Tell the hosts that stay
  hosts: "{{ hostvars.localhost.keelson_plays.removal_update | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Update the balancer, the routes and the backups' list of members
      keelson.k8s._step: {name: removal_update}
    - name: Record who is in the cluster now
      keelson.k8s._step: {name: removal_record}

- name: Withdraw
  hosts: "{{ hostvars.localhost.keelson_plays.removal_withdraw | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Stop the kubelet and the control plane, and hand over etcd's lead
      keelson.k8s._step: {name: removal_withdraw}

- name: Leave the cluster
  hosts: "{{ hostvars.localhost.keelson_plays.removal_forget | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Remove the etcd member and the Node
      keelson.k8s._step: {name: removal_forget}
      delegate_to: "{{ keelson_plan.api }}"
    - name: Write the admin kubeconfig
      keelson.k8s._step: {name: removal_kubeconfig}
      delegate_to: "{{ keelson_plan.api }}"

- name: Back up the cluster as it is now
  hosts: "{{ hostvars.localhost.keelson_plays.removal_backup | default('!all', true) }}"
  gather_facts: false
  become: true
  tasks:
    - name: Back up on a host that stays
      keelson.k8s._step: {name: removal_backup}
      register: keelson_removal_backup

- name: Clean the hosts
  ansible.builtin.import_playbook: plays/clean.yml

- name: Release the cluster
  ansible.builtin.import_playbook: plays/release.yml

- name: Conclude
  ansible.builtin.import_playbook: plays/conclude.yml
