apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  creationTimestamp: "2026-12-29T04:48:27Z"
  labels:
    skein.dev/shard-group: skein
  name: skein.cluster.east
  namespace: skein-system
  resourceVersion: "661"
  uid: 56ccf240-a78c-465f-9c70-e9ca7727cf88
spec:
  acquireTime: "2026-12-29T04:48:27.931111Z"
  holderIdentity: old_6dhthphvzv5hxd6m
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  creationTimestamp: "2026-12-29T04:48:27Z"
  labels:
    skein.dev/shard-group: skein
  name: skein.cluster.west
  namespace: skein-system
  resourceVersion: "660"
  uid: 6c245288-a114-4e6a-b5bb-eca09e7c77ff
spec:
  acquireTime: "2026-12-29T04:48:27.931043Z"
  holderIdentity: old_6dhthphvzv5hxd6m
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  creationTimestamp: "2026-12-29T04:48:27Z"
  labels:
    skein.dev/shard-group: skein
  name: skein.hub
  namespace: skein-system
  resourceVersion: "662"
  uid: 1717c40b-1c9e-47ff-b962-5c4c9c32ed47
spec:
  acquireTime: "2026-12-29T04:48:27.931371Z"
  holderIdentity: old_6dhthphvzv5hxd6m
  leaseDurationSeconds: 3600
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  creationTimestamp: "2026-12-29T04:48:27Z"
  labels:
    skein.dev/shard-group: skein
  name: skein.replica.6dhthphvzv5hxd6m
  namespace: skein-system
  resourceVersion: "659"
  uid: 9558ec89-b547-4a34-9c65-c947529de764
spec:
  acquireTime: "2026-12-29T04:48:27.924591Z"
  holderIdentity: old_6dhthphvzv5hxd6m
  leaseDurationSeconds: 3600
  renewTime: "2026-12-29T04:48:27.924591Z"
