---
# Settings have their defaults in their declaration: see docs/settings.md.
ansible_pipelining: true
