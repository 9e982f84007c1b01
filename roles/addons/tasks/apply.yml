---
- name: Install Helm, if this run leaves out the control plane that would
  keelson.k8s._step: {name: addon_tools}

- name: Record the add-ons' versions, if this run leaves out the keys' step that would
  keelson.k8s._step: {name: addon_versions}

- name: Hand the pods the keys that a rotation or a restore has changed
  keelson.k8s._step: {name: refresh}
  delegate_to: "{{ keelson_plan.api }}"
  register: keelson_refresh

- name: Apply the add-ons and wait until their pods are ready
  keelson.k8s._step: {name: addons}
  delegate_to: "{{ keelson_plan.api }}"
  register: keelson_addons

- name: Give the ingress its addresses
  keelson.k8s._step: {name: ingress}
  delegate_to: "{{ keelson_plan.api }}"
  register: keelson_ingress

- name: Grant the remaining roles, verify the nodes, the pod network and DNS, and write the admin kubeconfig
  keelson.k8s._step: {name: verify}
  delegate_to: "{{ keelson_plan.api }}"
  register: keelson_verify
