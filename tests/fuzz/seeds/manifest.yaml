metadata:
  name: kube-apiserver
  annotations:
    dns.alpha.kubernetes.io/internal: api.internal.c.example
spec:
  containers:
  - name: kube-apiserver
    args: [--secure-port=443, --service-cluster-ip-range=100.64.0.0/13]
    livenessProbe:
      httpGet: {host: 127.0.0.1, path: /healthz, port: 3990}
