---
- name: Look for backups
  keelson.k8s._step: {name: restore_search}
  register: keelson_restore_search

- name: Choose the backup  # noqa: run-once[task]
  keelson.k8s._plan: {operation: restore_source}
  run_once: true
  register: keelson_source

- name: Open and prove it
  when: not ansible_check_mode
  block:
    - name: Collect it from the host that holds it
      keelson.k8s._step: {name: restore_collect}

    - name: Fetch, decrypt and check it
      keelson.k8s._step: {name: restore_open}
      register: keelson_restore_open

    - name: Plan the restore  # noqa: run-once[task]
      keelson.k8s._plan: {operation: restore_replacement}
      run_once: true
      register: keelson_restore

    - name: Lend the keys that have survived
      keelson.k8s._step: {name: restore_lend}
      register: keelson_restore_lend

    - name: Download the binaries, and read the backup's Secrets through a scratch API server
      keelson.k8s._step: {name: restore_prepare}
      register: keelson_restore_prepare

    - name: Back up on the host what the restore replaces
      keelson.k8s._step: {name: restore_backup}

    - name: Renew the lock, as a large backup takes long to prove
      ansible.builtin.import_tasks: ../lock/renew.yml

    - name: Record the restore, so that another run can finish it
      keelson.k8s._step: {name: restore_begin}
      register: keelson_restore_begin
  always:
    - name: Leave no refused backup unpacked
      keelson.k8s._step: {name: restore_discard}
      when: keelson_restore_begin.sealed is not defined
