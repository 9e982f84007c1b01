---
- name: Install Helm, if this run leaves out the control plane that would
  keelson.k8s.converge:
    order: "{{ keelson_plan.steps.tools[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.tools | default([])

- name: Record the add-ons' versions, if this run leaves out the keys' step that would
  keelson.k8s.cluster_record:
    record: "{{ keelson_plan.steps.addon_versions[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.addon_versions | default([])

- name: Hand the pods the keys that a rotation or a restore has changed
  keelson.k8s.rotate:
    step: refresh
    order: "{{ keelson_plan.steps.refresh[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.refresh | default([])
  delegate_to: "{{ keelson_plan.steps.api[inventory_hostname] | default(inventory_hostname) }}"

- name: Apply the add-ons and wait until their pods are ready
  keelson.k8s.addons:
    order: "{{ keelson_plan.steps.addons[inventory_hostname].order }}"
  when:
    - inventory_hostname in keelson_plan.steps.addons | default([])
    - keelson_plan.steps.addons[inventory_hostname].live or not ansible_check_mode
  delegate_to: "{{ keelson_plan.steps.api[inventory_hostname] | default(inventory_hostname) }}"
  register: keelson_addons

- name: Verify that nodes are Ready and a name resolves
  keelson.k8s.enrol:
    step: verify
    order: "{{ keelson_plan.steps.verify[inventory_hostname] }}"
  when: inventory_hostname in keelson_plan.steps.verify | default([])
  delegate_to: "{{ keelson_plan.steps.api[inventory_hostname] | default(inventory_hostname) }}"

- name: Kubeconfig
  ansible.builtin.import_tasks: kubeconfig.yml
