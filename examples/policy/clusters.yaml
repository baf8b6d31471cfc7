apiVersion: multicluster.skein.dev/v1alpha1
kind: KubernetesCluster
metadata: {name: east}
spec: {region: coast}
---
apiVersion: multicluster.skein.dev/v1alpha1
kind: KubernetesCluster
metadata: {name: west}
spec: {region: coast}
---
apiVersion: multicluster.skein.dev/v1alpha1
kind: KubernetesCluster
metadata: {name: north}
spec: {region: hills}
