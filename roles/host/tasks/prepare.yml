---
# For every role: the plan holds only what the roles of this run need.
- name: Prepare the system and the runtime, and download the binaries
  keelson.k8s._step: {name: prepare}
