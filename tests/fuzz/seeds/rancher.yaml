data-dir: /data/k3s
tls-san+: [k8s.example.com, 10.0.0.9]
disable-apiserver: true
unit: |
  ExecStart=/usr/local/bin/k3s server '--tls-san' a.test --https-listen-port=6444
clusters:
- cluster: {server: "https://k8s.example.com:6443"}
users:
- user: {client-certificate-data: YQ==, client-key: key.pem}
