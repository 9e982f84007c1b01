---
- name: Stop the control plane and etcd
  keelson.k8s._step: {name: restore_halt}

- name: Set the old data aside, take the keys, and start one member on the snapshot
  keelson.k8s._step: {name: restore_adopt}

- name: Renew the lock
  ansible.builtin.import_tasks: ../lock/renew.yml

- name: Start an API server and a second member, and remove the Nodes of lost servers
  keelson.k8s._step: {name: restore_resume}
  register: keelson_restore_resume

# cluster.yml, which comes in between, replaces keelson_plays.
- name: Hand on the versions, the servers, and the nodes that the backup lacks  # noqa: run-once[task]
  ansible.builtin.set_fact:
    keelson_restore_versions: "{{ keelson_restore.versions }}"
    keelson_restore_plays:
      restore_rejoin: "{{ keelson_resumed | map(attribute='unknown', default=[]) | flatten }}"
      restore_finish: "{{ ansible_play_hosts }}"
  vars:
    keelson_resumed: "{{ ansible_play_hosts | map('extract', hostvars, 'keelson_restore_resume') }}"
  delegate_to: localhost
  delegate_facts: true
  run_once: true
