---
- name: Put the host back into service
  when: inventory_hostname in keelson_plan.steps.turn | default([])
  vars:
    keelson_turn: "{{ keelson_plan.steps.turn[inventory_hostname] }}"
    keelson_drain: "{{ keelson_plan.steps.drain[inventory_hostname] | default({}) }}"
  block:
    - name: Wait until the host is healthy
      keelson.k8s.turn:
        step: come_back
        order: "{{ keelson_turn.order }}"

    - name: Run kube_maintenance_check
      ansible.builtin.include_tasks:
        file: "{{ keelson_turn.check }}"
      when: keelson_turn.check != '' and not ansible_check_mode
      vars:
        keelson_purpose: "{{ keelson_turn.purpose }}"

    - name: Uncordon the node, unless the cordon is the operator's
      keelson.k8s.drain:
        url: "{{ keelson_drain.url }}"
        node: "{{ keelson_drain.node }}"
        purpose: "{{ keelson_drain.purpose }}"
        state: open
      when: keelson_drain != {} and (keelson_drain.live or not ansible_check_mode)
      delegate_to: "{{ keelson_drain.api | default(inventory_hostname) }}"

    - name: Note that the turn is over
      keelson.k8s.turn:
        step: end
        order: "{{ keelson_turn.order }}"
