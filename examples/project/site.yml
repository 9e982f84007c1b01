---
- name: Build the cluster
  ansible.builtin.import_playbook: keelson.k8s.cluster
  tags: [kubernetes]
  vars:
    kube_cluster_name: example
    node_labels:
      example.com/site: one

- name: Put something on it
  hosts: kube_control_plane[0]
  gather_facts: false
  become: true
  vars:
    # Keeps the server's key out of temporary files.
    ansible_pipelining: true
    shop_host: shop.example.com
    shop_directory: /var/lib/shop
    shop_kubernetes: /etc/kubernetes
    shop_etcd_url: https://127.0.0.1:2379
  module_defaults:
    group/keelson.k8s.k8s:
      kubeconfig: "{{ shop_kubernetes }}/admin.conf"
  tasks:
    - name: Keep a snapshot from before the shop
      keelson.k8s.etcd_snapshot:
        path: "{{ shop_directory }}/before.db"
        overwrite: false
        endpoints: ["{{ shop_etcd_url }}"]
        ca_cert: "{{ shop_kubernetes }}/pki/etcd/ca.crt"
        client_cert: "{{ shop_kubernetes }}/pki/etcd/healthcheck-client.crt"
        client_key: "{{ shop_kubernetes }}/pki/etcd/healthcheck-client.key"

    - name: Keep a CA
      keelson.k8s.certificate:
        kind: ca
        path: "{{ shop_directory }}/ca.crt"
        common_name: shop-ca

    - name: Keep a server certificate
      keelson.k8s.certificate:
        path: "{{ shop_directory }}/tls.crt"
        ca_path: "{{ shop_directory }}/ca.crt"
        common_name: "{{ shop_host }}"
        sans: ["{{ shop_host }}"]
        usages: [server]

    - name: Apply the shop, and remove what its template no longer holds
      keelson.k8s.kube_apply:
        template: shop.yml.j2
        set_name: shop
        prune: true

    - name: Read the certificate and its key
      ansible.builtin.slurp:
        src: "{{ shop_directory }}/{{ item }}"
      loop: [tls.crt, tls.key]
      register: shop_tls
      no_log: true
      # A first run in check mode has not made them.
      ignore_errors: "{{ ansible_check_mode }}"

    - name: Store them as a Secret
      keelson.k8s.kube_apply:
        definition:
          apiVersion: v1
          kind: Secret
          metadata: {name: shop-tls, namespace: shop}
          type: kubernetes.io/tls
          data:
            tls.crt: "{{ shop_tls.results[0].content }}"
            tls.key: "{{ shop_tls.results[1].content }}"
      when: shop_tls is succeeded

    - name: Label the namespace, and leave the rest of it
      keelson.k8s.kube_apply:
        state: patched
        kind: Namespace
        name: shop
        definition:
          metadata:
            labels: {example.com/team: sales}
