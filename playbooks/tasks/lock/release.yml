---
# A restore or a rotation goes on after the cluster.yml that it imports.
- name: Release the cluster and note the run  # noqa: run-once[task]
  keelson.k8s._lock:
    step: release
    host: "{{ item }}"
  become: true
  delegate_to: "{{ item }}"
  loop: "{{ [] if keelson_restoring | default(false) or keelson_rotating is defined else query('keelson.k8s._locked') }}"
  loop_control: {extended: true}
  run_once: true
