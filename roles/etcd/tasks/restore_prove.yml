---
- name: Look for backups
  keelson.k8s.restore_step:
    step: look
    order: "{{ keelson_restore_look.steps.look[inventory_hostname] }}"
  when: inventory_hostname in keelson_restore_look.steps.look
  register: keelson_restore_seen

- name: Choose the backup  # noqa: run-once[task]
  keelson.k8s.restore_plan:
    stage: open
  run_once: true
  register: keelson_restore_open

- name: Open and prove it
  when: not ansible_check_mode
  block:
    - name: Collect it from the host that holds it
      keelson.k8s.restore_carry:
        step: collect
        order: "{{ keelson_restore_open.steps.collect[inventory_hostname] }}"
      when: inventory_hostname in keelson_restore_open.steps.collect | default([])

    - name: Fetch, decrypt and check it
      keelson.k8s.restore_carry:
        step: open
        order: "{{ keelson_restore_open.steps.open[inventory_hostname] }}"
      when: inventory_hostname in keelson_restore_open.steps.open | default([])
      register: keelson_restore_opened

    - name: Plan the restore  # noqa: run-once[task]
      keelson.k8s.restore_plan:
        stage: restore
      run_once: true
      register: keelson_restore

    - name: Lend the keys that have survived
      keelson.k8s.cluster_keys:
        offer: "{{ keelson_restore_open.steps.lend[inventory_hostname] }}"
      when: inventory_hostname in keelson_restore_open.steps.lend | default([])
      register: keelson_restore_lent

    - name: Stage the programs, and read the backup's Secrets through a scratch API server
      keelson.k8s.restore_step:
        step: prepare
        order: "{{ keelson_restore.steps.prepare[inventory_hostname] | combine({'keys': keelson_lent}) }}"
      vars:
        keelson_donor: "{{ keelson_restore_open.steps.lend | default([]) | first | default(inventory_hostname) }}"
        keelson_lent: "{{ hostvars[keelson_donor].keelson_restore_lent.sealed[inventory_hostname] | default('') }}"
      when: inventory_hostname in keelson_restore.steps.prepare
      register: keelson_restore_proved

    - name: Back up on the host what the restore replaces
      keelson.k8s.etcd_backup:
        order: "{{ keelson_restore.steps.backup[inventory_hostname] }}"
      when: inventory_hostname in keelson_restore.steps.backup | default([])

    - name: Renew the hold, as a large backup takes long to prove
      ansible.builtin.import_role: {name: keelson.k8s.preflight, tasks_from: renew}

    - name: Record the restore, so that another run can finish it
      keelson.k8s.restore_note:
        step: begin
        order: "{{ keelson_restore.steps.begin[inventory_hostname] | combine({'intent': keelson_intent}) }}"
      vars:
        keelson_proved: "{{ hostvars[keelson_restore_open.seed].keelson_restore_proved }}"
        keelson_intent: "{{ keelson_restore.intent | default(keelson_proved.intent) }}"
      when: inventory_hostname in keelson_restore.steps.begin
      register: keelson_restore_begun
  always:
    - name: Leave no refused backup unpacked
      keelson.k8s.restore_note:
        step: discard
      when: inventory_hostname == keelson_restore_open.seed and keelson_restore_begun.sealed is not defined
