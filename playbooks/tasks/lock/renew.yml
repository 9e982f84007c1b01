---
- name: Renew the lock on the cluster  # noqa: run-once[task]
  keelson.k8s._lock:
    step: renew
    host: "{{ item }}"
  become: true
  delegate_to: "{{ item }}"
  loop: "{{ query('keelson.k8s._locked', 'due') }}"
  loop_control: {extended: true}
  run_once: true
