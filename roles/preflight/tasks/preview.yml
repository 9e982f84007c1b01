---
- name: Tell what would change
  keelson.k8s.preview:
    hosts: "{{ keelson_plan.preview }}"
    results:
      - "{{ keelson_registered | default({}) }}"
      - "{{ keelson_approved | default({}) }}"
      - "{{ keelson_addons | default({}) }}"
  register: keelson_preview

- name: Publish the plan
  ansible.builtin.set_stats:
    data: {keelson: "{{ keelson_preview.plan }}"}
    aggregate: false

- name: Fail on drift
  ansible.builtin.fail:
    msg: The cluster differs from the inventory, as listed above, and kube_fail_on_drift is set.
  when: ansible_check_mode and keelson_plan.fail_on_drift and keelson_preview.plan.drift
