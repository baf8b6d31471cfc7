inputs: [{out: input, from: [{package: k8s.io/api/core/v1, kinds: [Service]}]}]
outputs: [{out: output, from: [{package: k8s.io/api/core/v1, kinds: [ConfigMap]}]}]
