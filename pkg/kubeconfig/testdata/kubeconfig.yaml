apiVersion: v1
kind: Config
current-context: east
clusters:
  - name: east
    cluster:
      server: https://east.example.invalid:6443
      tls-server-name: api.east
contexts:
  - name: east
    context: {cluster: east, user: hub}
users:
  - name: hub
    user:
      token: hush-hush
