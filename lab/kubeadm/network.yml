---
# A pod network that is not the collection's. A node's pods are in the /24 with the last number of its address.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: site-network, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: site-network}
  template:
    metadata:
      labels: {app: site-network}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 0
      tolerations:
        - operator: Exists
      containers:
        - name: routes
          image: lab.test/busybox
          securityContext:
            capabilities: {add: [NET_ADMIN]}
          env:
            - name: ADDRESS
              valueFrom:
                fieldRef: {fieldPath: status.hostIP}
          command:
            - sh
            - -ec
            - |
              own=${ADDRESS##*.}
              for other in `seq 11 39` `seq 101 119`; do
                  [ $other = $own ] || ip route replace PODS.$other.0/24 via ${ADDRESS%.*}.$other
              done
              cat >/net.d/10-site.conflist <<END
              {"cniVersion": "1.0.0", "name": "site", "plugins": [{"type": "bridge", "isDefaultGateway": true,
               "ipMasq": true, "ipam": {"type": "host-local", "subnet": "PODS.$own.0/24"}}]}
              END
              exec sleep inf
          volumeMounts:
            - {name: cni, mountPath: /net.d}
      volumes:
        - name: cni
          hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}
