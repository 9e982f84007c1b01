---
# A play's hosts can come from a fact, but not from another host's registered result.
- name: Hand the plan to the later plays  # noqa: run-once[task]
  ansible.builtin.set_fact:
    keelson_plays: "{{ keelson_plan.plays }}"
  delegate_to: localhost
  delegate_facts: true
  run_once: true
