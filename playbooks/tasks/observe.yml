---
# A host that does not answer drops out here. The decision refuses whatever needs it.
- name: Observe the host
  keelson.k8s._observe:
  become: true
  any_errors_fatal: false
  register: keelson_seen

- name: Observe the hosts outside the limit  # noqa: run-once[task]
  keelson.k8s._observe:
    host: "{{ item }}"
  become: true
  delegate_to: "{{ item }}"
  loop: "{{ keelson_seen.outside | default([]) }}"
  loop_control: {extended: true}
  run_once: true
  register: keelson_seen_outside
