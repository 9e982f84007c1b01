---
# For a run that was refused before it changed anything, which a restore that has come to cluster.yml is not.
- name: Let go of the cluster
  keelson.k8s.hold:
    step: let_go
    host: "{{ item }}"
  become: true
  delegate_to: "{{ item }}"
  loop: "{{ [] if keelson_restoring | default(false) else query('keelson.k8s.held') }}"
