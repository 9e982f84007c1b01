---
# As root, from the checkout, with .venv/bin on the PATH: `molecule test`. It replaces any lab that is up.
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=/var/lib/keelson-lab/inventory
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/collections
    ANSIBLE_SSH_EXECUTABLE: ${MOLECULE_SCENARIO_DIRECTORY}/ssh
    ANSIBLE_SSH_TRANSFER_METHOD: piped
scenario:
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
