package fleettest_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
)

// This cuts a member off and heals it. In a test, fleettest.New(t, ...) takes care of errors and of stopping.
func Example() {
	if err := cutAndHeal(); err != nil {
		fmt.Println(err)
	}
	// Output:
	// east is Ready
	// east is Disconnected
	// east is Ready
}

func cutAndHeal() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	fleet, err := fleettest.Start(ctx, fleettest.Options{Members: []string{"east"}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fleet.Stop()) }()

	hub, err := fleet.NewManager(manager.Options{})
	if err != nil {
		return err
	}
	clusters, err := multicluster.NewWatcher(hub, multicluster.Options{Namespaces: []string{fleet.Namespace}, ProbeInterval: time.Second})
	if err != nil {
		return err
	}
	stopped := make(chan error)
	go func() { stopped <- hub.Start(ctx) }()

	await := func(state multicluster.State) error {
		defer fmt.Println("east is", state)
		return wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(context.Context) (bool, error) {
			status, err := clusters.ClusterStatus("east")
			return err == nil && status.State == state, nil
		})
	}
	err = await(multicluster.StateReady)
	fleet.Member("east").Cut()
	err = errors.Join(err, await(multicluster.StateDisconnected))
	fleet.Member("east").Heal()
	err = errors.Join(err, await(multicluster.StateReady))

	cancel()
	return errors.Join(err, <-stopped)
}
