---
- name: Take the host out of service
  when: inventory_hostname in keelson_plan.steps.turn | default([])
  vars:
    keelson_turn: "{{ keelson_plan.steps.turn[inventory_hostname] }}"
    keelson_drain: "{{ keelson_plan.steps.drain[inventory_hostname] | default({}) }}"
  block:
    - name: Wait until the cluster can spare the host
      keelson.k8s.turn:
        step: begin
        order: "{{ keelson_turn.order }}"

    - name: Drain the node
      keelson.k8s.drain:
        url: "{{ keelson_drain.url }}"
        node: "{{ keelson_drain.node }}"
        purpose: "{{ keelson_drain.purpose }}"
        timeout: "{{ keelson_drain.timeout }}"
        dead: "{{ keelson_drain.dead }}"
      when: keelson_drain != {} and (keelson_drain.live or not ansible_check_mode)
      delegate_to: "{{ keelson_drain.api | default(inventory_hostname) }}"

    - name: Renew the hold
      ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: renew}

    # A task may ignore check mode, so a preview runs none.
    - name: Run kube_maintenance_tasks
      ansible.builtin.include_tasks:
        file: "{{ keelson_turn.tasks }}"
      when: keelson_turn.tasks != '' and not ansible_check_mode
      vars:
        keelson_purpose: "{{ keelson_turn.purpose }}"
