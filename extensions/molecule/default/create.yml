---
- name: Create
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Boot one control-plane host and one worker
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, lab, up, --control-planes=1, --workers=1]
        chdir: "{{ playbook_dir }}/../../.."
      changed_when: true
