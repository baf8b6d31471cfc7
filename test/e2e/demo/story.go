package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/examples/service-export/export"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
)

// story is the demo's script. After the first failure, its steps do nothing.
type story struct {
	fleet      *fleettest.Fleet
	clusters   *multicluster.Watcher
	controller export.Controller
	err        error

	mu    sync.Mutex
	heard []string
}

func (s *story) tell(ctx context.Context) error {
	east, west := s.fleet.Member("east"), s.fleet.Member("west")
	s.awaitState(ctx, east, multicluster.StateReady)
	s.awaitState(ctx, west, multicluster.StateReady)

	s.step("Create a Service in each member", func() error {
		return errors.Join(east.Client().Create(ctx, service("web")), west.Client().Create(ctx, service("db")))
	})
	s.awaitHook(ctx, east, "reconciled", "web", true)
	s.awaitHook(ctx, west, "reconciled", "db", true)

	s.step("Delete east's Service: its finalizer runs first", func() error { return east.Client().Delete(ctx, service("web")) })
	s.awaitHook(ctx, east, "finalized", "web", false)
	s.awaitHook(ctx, east, "deleted", "web", false)

	s.step("Cut west off, delete its Service by force, and create another in east", func() error {
		west.Cut()
		force := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
		return errors.Join(west.Client().Delete(ctx, service("db")), west.Client().Patch(ctx, service("db"), force), east.Client().Create(ctx, service("api")))
	})
	s.awaitState(ctx, west, multicluster.StateDisconnected)
	s.awaitHook(ctx, east, "reconciled", "api", true)
	s.await(ctx, "hub:  keeps west's export, since an outage is no deletion", func() (bool, error) {
		if exported, err := s.exported(ctx, west, "db"); err != nil || !exported || s.wasHeard("west: deleted default/db") {
			return false, errors.Join(errors.New("the export was withdrawn"), err)
		}
		return true, nil
	})

	s.step("Heal west: the deletion is delivered", func() error {
		west.Heal()
		return nil
	})
	s.awaitState(ctx, west, multicluster.StateReady)
	s.awaitHook(ctx, west, "deleted", "db", false)
	return s.err
}

func service(name string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, Labels: map[string]string{export.Label: "true"}},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
	}
}

func (s *story) step(title string, act func() error) {
	if s.err == nil {
		fmt.Println(title)
		s.err = act()
	}
}

// await prints line once it is true.
func (s *story) await(ctx context.Context, line string, holds func() (bool, error)) {
	if s.err != nil {
		return
	}
	if err := wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) { return holds() }); err != nil {
		s.err = fmt.Errorf("waiting for %q: %w; the fleet's status is %+v", line, err, s.clusters.Status())
		return
	}
	fmt.Println("  " + line)
}

func (s *story) awaitState(ctx context.Context, member *fleettest.Cluster, state multicluster.State) {
	s.await(ctx, member.Name+": "+string(state), func() (bool, error) {
		status, err := s.clusters.ClusterStatus(member.Name)
		return err == nil && status.State == state, nil
	})
}

// awaitHook waits for a hook's report, and for the hub to show its effect.
func (s *story) awaitHook(ctx context.Context, member *fleettest.Cluster, what, name string, wantExport bool) {
	line := fmt.Sprintf("%s: %s default/%s", member.Name, what, name)
	s.await(ctx, line, func() (bool, error) {
		exported, err := s.exported(ctx, member, name)
		return s.wasHeard(line) && exported == wantExport, err
	})
}

func (s *story) exported(ctx context.Context, member *fleettest.Cluster, name string) (bool, error) {
	found := s.controller.Export(member.Name, client.ObjectKeyFromObject(service(name)))
	err := s.fleet.Hub.Client().Get(ctx, client.ObjectKeyFromObject(found), found)
	return !apierrors.IsNotFound(err), client.IgnoreNotFound(err)
}

func (s *story) hear(cluster, what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heard = append(s.heard, cluster+": "+what)
}

func (s *story) wasHeard(line string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.heard, line)
}
