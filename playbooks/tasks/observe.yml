---
# A host that does not answer drops out here. The decision refuses whatever needs it.
- name: Observe the host
  keelson.k8s._observe:
  become: true
  any_errors_fatal: false
  register: keelson_seen

# Not run_once, which can end the playbook in silence when a host does not answer.
- name: Observe the hosts outside the limit
  keelson.k8s._observe:
    host: "{{ item }}"
  become: true
  delegate_to: "{{ item }}"
  loop: "{{ keelson_seen.outside | default([]) if inventory_hostname == ansible_play_hosts[0] else [] }}"
  ignore_unreachable: true
  failed_when: false
  register: keelson_seen_outside
