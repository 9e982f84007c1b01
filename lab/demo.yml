---
# What `make demo` runs: a web server, its Service, and a pod to ask from.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
spec:
  selector:
    matchLabels:
      app: hello
  template:
    metadata:
      labels:
        app: hello
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: httpd
          image: lab.test/busybox
          command:
            - sh
            - -c
            - echo "Hello from the pod $(hostname)" >/tmp/index.html && exec httpd -f -p 8080 -h /tmp
          readinessProbe:
            periodSeconds: 1
            httpGet:
              port: 8080
---
apiVersion: v1
kind: Service
metadata:
  name: hello
spec:
  selector:
    app: hello
  ports:
    - port: 80
      targetPort: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: visitor
spec:
  selector:
    matchLabels:
      app: visitor
  template:
    metadata:
      labels:
        app: visitor
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: shell
          image: lab.test/busybox
          command: [sleep, infinity]
