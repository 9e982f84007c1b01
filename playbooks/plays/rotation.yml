---
# Each round records a phase and hands out its keys. cluster.yml then reissues and restarts, behind its gates.
- name: Trust the new keys, or take up a rotation that was begun
  ansible.builtin.import_playbook: rotation_round.yml
  vars:
    keelson_first_round: true
- name: Roll out the first phase
  ansible.builtin.import_playbook: ../cluster.yml

- name: Use the new keys
  ansible.builtin.import_playbook: rotation_round.yml
- name: Roll out the second phase
  ansible.builtin.import_playbook: ../cluster.yml

- name: Drop the old keys
  ansible.builtin.import_playbook: rotation_round.yml
- name: Roll out the third phase
  ansible.builtin.import_playbook: ../cluster.yml

- name: Record the end
  ansible.builtin.import_playbook: rotation_round.yml
