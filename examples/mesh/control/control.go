// Package control is a small control plane: GlobalServices from the hub and Services from every member go in,
// imports and routes for each member come out, and a status goes back.
package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/contrib/debug"
	skoutput "github.com/skein/skein/contrib/output"
	"github.com/skein/skein/examples/mesh/input"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/reconcile"
)

// OwnerLabel is on everything that the control plane writes to a member.
const OwnerLabel = "mesh.example.com/managed"

// Add runs the control plane until ctx ends, and keeps its last snapshots in history.
func Add(ctx context.Context, hub manager.Manager, clusters multicluster.ClusterWatcher, history *debug.SnapshotHistory) error {
	hubInput, fleetInput := input.NewSingleClusterHubBuilder(hub), input.NewMultiClusterFleetBuilder(clusters)
	p := plane{
		hubInput: hubInput, fleetInput: fleetInput, history: history,
		hub: hub.GetClient(), applier: skoutput.NewApplier(multicluster.NewClient(clusters)),
	}
	return input.Reconcile(ctx, p.run, input.ReconcileOptions{Name: "mesh"}, hubInput, fleetInput)
}

type plane struct {
	hubInput   input.HubBuilder
	fleetInput input.FleetBuilder
	hub        client.Client
	applier    *skoutput.Applier
	history    *debug.SnapshotHistory
}

func (p plane) run(ctx context.Context) (reconcile.Result, error) {
	hub, hubErr := p.hubInput.BuildSnapshot(ctx, "hub", input.HubBuildOptions{})
	fleet, fleetErr := p.fleetInput.BuildSnapshot(ctx, "fleet", input.FleetBuildOptions{})
	if err := errors.Join(hubErr, fleetErr); err != nil {
		return reconcile.Result{}, err
	}
	out, err := Translate(ctx, hub, fleet).BuildSinglePartitionedSnapshot(map[string]string{OwnerLabel: "true"})
	if err != nil {
		return reconcile.Result{}, err
	}
	p.history.SetInput("hub", hub)
	p.history.SetInput("fleet", fleet)
	p.history.SetOutput("mesh", out)

	_, applyErr := out.ApplyMultiCluster(ctx, p.applier, skoutput.OutputOpts{Inputs: []skoutput.Input{hub, fleet}})

	behind := slices.Concat(fleet.MissingClusters(), fleet.StaleClusters(), slices.Collect(maps.Keys(multicluster.ErrorsByCluster(applyErr))))
	slices.Sort(behind)
	for _, global := range hub.GlobalServices().List() {
		ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, ObservedGeneration: global.Generation}
		switch backends := len(global.Status.Backends); {
		case len(behind) > 0:
			ready.Reason, ready.Message = "ClustersBehind", "not up to date: "+strings.Join(slices.Compact(slices.Clone(behind)), ", ")
		case backends == 0:
			ready.Reason, ready.Message = "NoBackends", "no cluster has a Service of this name"
		default:
			ready.Status, ready.Reason, ready.Message = metav1.ConditionTrue, "Routed", fmt.Sprintf("backends: %d", backends)
		}
		apimeta.SetStatusCondition(&global.Status.Conditions, ready)
	}
	return reconcile.Result{}, errors.Join(applyErr, hub.SyncStatuses(ctx, p.hub, input.HubSyncStatusOptions{GlobalService: true}))
}
