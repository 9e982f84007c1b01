---
# For a run that was refused before it changed anything, which a restore or a rotation that has begun is not.
- name: Give up the lock  # noqa: run-once[task]
  keelson.k8s._lock:
    step: abandon
    host: "{{ item }}"
  become: true
  delegate_to: "{{ item }}"
  loop: "{{ [] if keelson_begun else query('keelson.k8s._locked') }}"
  loop_control: {extended: true}
  run_once: true
  vars:
    keelson_begun: "{{ keelson_restoring is defined or hostvars.localhost.keelson_rotation_goes_on | default(false) }}"
