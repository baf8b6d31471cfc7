- _id: west_23b54a3d-fb06-4816-a360-bdb2c8303893_v1
  _index: kubernetes-configmap
  _source:
    apiVersion: v1
    cluster: west
    group: ""
    kind: ConfigMap
    labels:
    - skein.dev/hub=sample-hub
    - tier=front
    metadata:
      annotations:
        resource.karmada.io/cached-from-cluster: west
        skein.dev/shape: 2d2d7a8ea71e5117d34de54ba67fc2a6
        skein.dev/template-uid: 7333fcde-b43a-4fd5-a4f2-bf8e0d3cd853
      creationTimestamp: "2026-12-29T04:48:49Z"
      deletionTimestamp: null
      labels:
        skein.dev/hub: sample-hub
        tier: front
      name: prices.v1
      namespace: shop
    skein:
      id: west_23b54a3d-fb06-4816-a360-bdb2c8303893_v1
      namespace: shop
      owner: sample-hub/v1/ConfigMap
      revision: 1/711
    spec: "null"
    status: "null"
    text: |-
      prices.v1
      shop
      skein.dev/hub=sample-hub
      skein.dev/shape=2d2d7a8ea71e5117d34de54ba67fc2a6
      skein.dev/template-uid=7333fcde-b43a-4fd5-a4f2-bf8e0d3cd853
      tier=front
- _id: east_d030d10c-4ff9-4e8c-bd1e-07228ee55fd9_v1
  _index: kubernetes-configmap
  _source:
    apiVersion: v1
    cluster: east
    group: ""
    kind: ConfigMap
    labels:
    - region=coast
    - skein.dev/hub=sample-hub
    - tier=front
    metadata:
      annotations:
        example.com/currency: EUR
        resource.karmada.io/cached-from-cluster: east
        skein.dev/shape: 5a496d7b8d6b47e1df69c400d20b7521
        skein.dev/template-uid: 7333fcde-b43a-4fd5-a4f2-bf8e0d3cd853
      creationTimestamp: "2026-12-29T04:48:49Z"
      deletionTimestamp: null
      labels:
        region: coast
        skein.dev/hub: sample-hub
        tier: front
      name: prices.v1
      namespace: shop
    skein:
      id: east_d030d10c-4ff9-4e8c-bd1e-07228ee55fd9_v1
      namespace: shop
      owner: sample-hub/v1/ConfigMap
      revision: 1/713
    spec: "null"
    status: "null"
    text: |-
      example.com/currency=EUR
      prices.v1
      region=coast
      shop
      skein.dev/hub=sample-hub
      skein.dev/shape=5a496d7b8d6b47e1df69c400d20b7521
      skein.dev/template-uid=7333fcde-b43a-4fd5-a4f2-bf8e0d3cd853
      tier=front
- _id: east_dc979980-03f1-4907-851d-414240ce28da_v1.apps
  _index: kubernetes-deployment
  _source:
    apiVersion: apps/v1
    cluster: east
    group: apps
    kind: Deployment
    labels:
    - skein.dev/hub=sample-hub
    - tier=front
    metadata:
      annotations:
        resource.karmada.io/cached-from-cluster: east
        skein.dev/shape: 92254bd31aae3aec67faf677ec77dc05
        skein.dev/template-uid: 9472f409-6c4a-42f3-be1e-a2c38f51de2f
      creationTimestamp: "2026-12-29T04:48:49Z"
      deletionTimestamp: null
      labels:
        skein.dev/hub: sample-hub
        tier: front
      name: till
      namespace: shop
    skein:
      id: east_dc979980-03f1-4907-851d-414240ce28da_v1.apps
      namespace: shop
      owner: sample-hub/apps/v1/Deployment
      revision: 1/718
    spec: '{"replicas":4,"selector":{"matchLabels":{"app":"till"}},"template":{"metadata":{"labels":{"app":"till"}},"spec":{"containers":[{"name":"main","image":"mirror.example.com/till:1.0","command":["till"],"args":["--east"],"envFrom":[{"configMapRef":{"name":"prices.v1"}}],"resources":{"requests":{"cpu":"500m"}},"terminationMessagePath":"/dev/termination-log","terminationMessagePolicy":"File","imagePullPolicy":"IfNotPresent"}],"restartPolicy":"Always","terminationGracePeriodSeconds":30,"dnsPolicy":"ClusterFirst","serviceAccountName":"till","serviceAccount":"till","securityContext":{},"schedulerName":"default-scheduler"}},"strategy":{"type":"RollingUpdate","rollingUpdate":{"maxUnavailable":"25%","maxSurge":"25%"}},"minReadySeconds":5,"revisionHistoryLimit":10,"progressDeadlineSeconds":600}'
    status: '{}'
    text: |-
      --east
      /dev/termination-log
      25%
      500m
      Always
      ClusterFirst
      File
      IfNotPresent
      RollingUpdate
      default-scheduler
      main
      mirror.example.com/till:1.0
      prices.v1
      shop
      skein.dev/hub=sample-hub
      skein.dev/shape=92254bd31aae3aec67faf677ec77dc05
      skein.dev/template-uid=9472f409-6c4a-42f3-be1e-a2c38f51de2f
      tier=front
      till
- _id: west_3a7d34d7-ceb3-4079-ba16-cf079ccd7f06_v1.apps
  _index: kubernetes-deployment
  _source:
    apiVersion: apps/v1
    cluster: west
    group: apps
    kind: Deployment
    labels:
    - skein.dev/hub=sample-hub
    - tier=front
    metadata:
      annotations:
        resource.karmada.io/cached-from-cluster: west
        skein.dev/shape: 5963e191e5ec338438da2f6d8dbfef6f
        skein.dev/template-uid: 9472f409-6c4a-42f3-be1e-a2c38f51de2f
      creationTimestamp: "2026-12-29T04:48:49Z"
      deletionTimestamp: null
      labels:
        skein.dev/hub: sample-hub
        tier: front
      name: till
      namespace: shop
    skein:
      id: west_3a7d34d7-ceb3-4079-ba16-cf079ccd7f06_v1.apps
      namespace: shop
      owner: sample-hub/apps/v1/Deployment
      revision: 1/719
    spec: '{"replicas":3,"selector":{"matchLabels":{"app":"till"}},"template":{"metadata":{"labels":{"app":"till"}},"spec":{"containers":[{"name":"main","image":"images.example.com/till:1.0","envFrom":[{"configMapRef":{"name":"prices.v1"}}],"resources":{"requests":{"cpu":"500m"}},"terminationMessagePath":"/dev/termination-log","terminationMessagePolicy":"File","imagePullPolicy":"IfNotPresent"}],"restartPolicy":"Always","terminationGracePeriodSeconds":30,"dnsPolicy":"ClusterFirst","serviceAccountName":"till","serviceAccount":"till","securityContext":{},"schedulerName":"default-scheduler"}},"strategy":{"type":"RollingUpdate","rollingUpdate":{"maxUnavailable":"25%","maxSurge":"25%"}},"revisionHistoryLimit":10,"progressDeadlineSeconds":600}'
    status: '{}'
    text: |-
      /dev/termination-log
      25%
      500m
      Always
      ClusterFirst
      File
      IfNotPresent
      RollingUpdate
      default-scheduler
      images.example.com/till:1.0
      main
      prices.v1
      shop
      skein.dev/hub=sample-hub
      skein.dev/shape=5963e191e5ec338438da2f6d8dbfef6f
      skein.dev/template-uid=9472f409-6c4a-42f3-be1e-a2c38f51de2f
      tier=front
      till
