---
- name: Read the inventory
  ansible.builtin.import_playbook: plays/regroup.yml

- name: Rotate
  ansible.builtin.import_playbook: plays/rotation.yml
  vars:
    keelson_rotating: ca

- name: Release the cluster
  ansible.builtin.import_playbook: plays/release.yml
