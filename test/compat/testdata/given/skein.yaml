header: hack/licence.txt
mocks: true
packages:
  - package: ./api/v1
    kinds: [Mesh]
    out: api/v1
    crds: config/crds
    skip: [controller, clients, providers, sets, deepcopy, register, crds]
    group: mesh.example.com
    version: v1
    plurals: {Mesh: Meshes}
    templates: [{file: hack/names.tmpl, out: api/v1/names.go}]
inputs:
  - out: internal/input
    name: Remote
    from: [{package: k8s.io/api/core/v1, kinds: [Service, Secret]}]
outputs:
  - out: internal/output
    name: Local
    from: [{package: ./api/v1, kinds: [Mesh]}]
templates:
  - {text: "{{range .Kinds}}{{.Kind}} {{end}}", out: docs/kinds.md}
