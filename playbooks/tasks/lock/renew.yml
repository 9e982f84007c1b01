---
- name: Renew the lock on the cluster
  keelson.k8s._lock:
    step: renew
    host: "{{ item }}"
  become: true
  delegate_to: "{{ item }}"
  loop: "{{ query('keelson.k8s._locked', 'due') }}"
  any_errors_fatal: true
