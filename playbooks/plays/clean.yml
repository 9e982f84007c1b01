---
- name: Clean the hosts
  hosts: "{{ hostvars.localhost.keelson_plays.clean | default('!all', true) }}"
  gather_facts: false
  become: true
  tasks:
    - name: Remove all that was installed
      keelson.k8s._step: {name: clean}
