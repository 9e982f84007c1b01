---
- name: The floor, twenty tasks that do nothing
  hosts: kube_control_plane:kube_node
  gather_facts: false
  vars:
    ansible_pipelining: true
    ansible_python_interpreter: /usr/bin/python3
  tasks:
    - {name: Nothing, ansible.builtin.ping: {}}
    - {name: Nothing, ansible.builtin.ping: {}}
    - {name: Nothing, ansible.builtin.ping: {}}
    - {name: Nothing, ansible.builtin.ping: {}}
    - {name: Nothing, ansible.builtin.ping: {}}
    - {name: Nothing, ansible.builtin.ping: {}}
    - {name: Nothing, ansible.builtin.ping: {}}
    - {name: Nothing, ansible.builtin.ping: {}}
    - {name: Nothing, ansible.builtin.ping: {}}
    - {name: Nothing, ansible.builtin.ping: {}}
    - {name: Nothing, ansible.builtin.ping: {}}
    - {name: Nothing, ansible.builtin.ping: {}}
    - {name: Nothing, ansible.builtin.ping: {}}
    - {name: Nothing, ansible.builtin.ping: {}}
    - {name: Nothing, ansible.builtin.ping: {}}
    - {name: Nothing, ansible.builtin.ping: {}}
    - {name: Nothing, ansible.builtin.ping: {}}
    - {name: Nothing, ansible.builtin.ping: {}}
    - {name: Nothing, ansible.builtin.ping: {}}
    - {name: Nothing, ansible.builtin.ping: {}}
