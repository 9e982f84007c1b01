---
- name: Back up on the host, before the upgrade
  keelson.k8s._step: {name: upgrade_backup}

- name: Report the APIs in use that the new version removes
  keelson.k8s._step: {name: upgrade_notice}
