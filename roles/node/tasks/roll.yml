---
- name: Restart the kubelet and wait until its Node is Ready
  keelson.k8s._step: {name: node_roll}

- name: Approve its new certificate
  keelson.k8s._step: {name: node_approve}
  delegate_to: "{{ keelson_plan.api }}"

- name: Verify that the node is still Ready, before the next batch
  keelson.k8s._step: {name: node_check}
  delegate_to: "{{ keelson_plan.api }}"
