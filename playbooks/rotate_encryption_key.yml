---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Rotate
  ansible.builtin.import_playbook: plays/rotation.yml
  vars:
    keelson_rotating: encryption_key

- name: Release the cluster
  ansible.builtin.import_playbook: plays/release.yml
