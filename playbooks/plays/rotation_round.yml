---
- name: Observe, and decide on the next phase
  hosts: >-
    {{ '!all' if keelson_first_round is not defined and not hostvars.localhost.keelson_rotation_goes_on | default(false)
       else ['etcd', 'kube_control_plane', 'kube_node'] | select('in', groups) | list or 'localhost' }}
  gather_facts: false
  tasks:
    - name: Plan
      ansible.builtin.import_tasks: ../tasks/plan.yml
      vars: {keelson_operation: rotate}

- name: Hand out the keys of the phase
  hosts: "{{ hostvars.localhost.keelson_plays.rotate | default('!all', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Back up on the host, before the first step or after the last
      keelson.k8s._step: {name: rotation_backup}
    - name: Serve the API with a certificate of the new CA
      keelson.k8s._step: {name: rotation_serve}
    - name: Rewrite every Secret, and see in etcd that none has the old key
      keelson.k8s._step: {name: rotation_rewrite}
    - name: Record the phase
      keelson.k8s._step: {name: rotation_record}
    - name: Make the keys of the phase, and seal them for the other hosts
      keelson.k8s._step: {name: rotation_shape}
      register: keelson_rotation_shape
    - name: Take the keys of the phase
      keelson.k8s._step: {name: rotation_accept}
    - name: Report  # noqa: run-once[task]
      keelson.k8s._report:
      run_once: true
    - name: Say whether another round follows  # noqa: run-once[task]
      ansible.builtin.set_fact:
        keelson_rotation_goes_on: "{{ keelson_plan.goes_on }}"
        keelson_plays: {}
      delegate_to: localhost
      delegate_facts: true
      run_once: true
