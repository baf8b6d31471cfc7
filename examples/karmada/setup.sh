#!/bin/sh
# Fills the clusters karmada, east and west of skein dev up with what a Karmada installation leaves in them. No part of Karmada runs.
set -eu
here=$(dirname "$0")
fleet=${1:-fleet}

# skein's CRDs stand in for Karmada's.
skein crds | kubectl --kubeconfig "$fleet/karmada.kubeconfig" create -f - -f "$here/cluster-crd.yaml"
# Waiting for a condition fails at once while a CRD has none. The first comes with its accepted names.
kubectl --kubeconfig "$fleet/karmada.kubeconfig" wait --for 'jsonpath={.status.acceptedNames.singular}' crd --all
kubectl --kubeconfig "$fleet/karmada.kubeconfig" wait --for condition=Established crd --all
kubectl --kubeconfig "$fleet/karmada.kubeconfig" create -f "$here/control-plane.yaml"

for member in east west; do
  kubectl --kubeconfig "$fleet/$member.kubeconfig" create --field-manager karmada-controller-manager -f "$here/$member.yaml"
done
