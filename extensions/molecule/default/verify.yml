---
- name: Verify
  hosts: kube_control_plane
  gather_facts: false
  become: true
  vars:
    ansible_pipelining: true
  tasks:
    - name: Both nodes are Ready
      ansible.builtin.command: kubectl wait --for=condition=Ready node/cp1 node/w1
      changed_when: false

    - name: Start a server, its Service and a visitor
      keelson.k8s.kube_apply:
        kubeconfig: /etc/kubernetes/admin.conf
        texts:
          - name: demo.yml
            text: "{{ lookup('ansible.builtin.file', '../../../lab/demo.yml') }}"

    - name: The server answers the visitor by the Service's name
      ansible.builtin.command: kubectl exec deployment/visitor -- wget -q -T 3 -O - http://hello.default.svc.cluster.local
      register: answer
      until: answer is success and answer.stdout | length > 0
      retries: 30
      delay: 2
      changed_when: false
