---
- name: Renew the hold on the cluster
  keelson.k8s.hold:
    step: renew
    host: "{{ item }}"
  become: true
  delegate_to: "{{ item }}"
  loop: "{{ query('keelson.k8s.held', 'due') }}"
  any_errors_fatal: true
