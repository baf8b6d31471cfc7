apiVersion: v2
name: skein
description: Controllers for a fleet of Kubernetes clusters, a broker syncer, and SQL rows as resources
version: 0.1.0
appVersion: v0.1.0
# A container's preStop hook can sleep from 1.30 on.
kubeVersion: ">=1.30.0-0"
home: https://github.com/skein/skein
