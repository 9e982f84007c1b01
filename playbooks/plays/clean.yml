---
- name: Clean the hosts
  hosts: "{{ hostvars.localhost.keelson_plays.clean | default('!all', true) }}"
  gather_facts: false
  become: true
  tasks:
    - name: Clean
      ansible.builtin.import_role: {name: keelson.k8s.host, tasks_from: clean}
