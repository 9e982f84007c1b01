---
- name: Stop the control plane and etcd that serve what a restore has undone
  keelson.k8s.restore_step:
    step: halt
  when: inventory_hostname in keelson_plan.steps.fence | default([])

- name: Remove the note and the unpacked backup of a restore that is over
  keelson.k8s.restore_note:
    step: finish
    order: "{{ keelson_plan.steps.restore_leftovers[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.restore_leftovers | default([])
