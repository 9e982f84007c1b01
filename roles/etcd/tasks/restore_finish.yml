---
- name: See that the API names no lost server
  keelson.k8s.restore_step:
    step: settle
    order: "{{ keelson_restore.steps.settle[inventory_hostname] }}"
  when:
    - inventory_hostname in keelson_restore.steps.settle
    # With no address to wait for, only Nodes can be left, if their removal was skipped or failed.
    - keelson_restore.steps.settle[inventory_hostname].addresses != [] or not keelson_restore_tidied.removed | default(false)

- name: Record that the restore is finished
  keelson.k8s.restore_note:
    step: finish
    order: "{{ keelson_restore.steps.finish[inventory_hostname] }}"
  when: inventory_hostname in keelson_restore.steps.finish
  register: keelson_restore_finished

- name: Summary  # noqa: run-once[task]
  keelson.k8s.conclude:
    lines: "{{ keelson_restore.summary + keelson_finished | map(attribute='lines') | flatten }}"
  vars:
    keelson_finished: "{{ keelson_restore.steps.finish | map('extract', hostvars, 'keelson_restore_finished') }}"
  run_once: true
