// Command demo runs the service-export example on a real fleet, through an outage, and checks each thing that it shows.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/examples/service-export/export"
	"github.com/skein/skein/internal/app/cli/enroll"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
)

func main() {
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	if err := run(); err != nil {
		log.Fatalf("The demo failed: %v", err)
	}
	fmt.Println("\nEverything shown was checked.")
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	fmt.Println("Start a hub and two members, and join them")
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return err
	}
	fleet, err := fleettest.Start(ctx, fleettest.Options{Members: []string{"east", "west"}, Unjoined: true, Scheme: scheme})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fleet.Stop()) }()
	for _, member := range fleet.Members() {
		if err := join(ctx, fleet, member); err != nil {
			return err
		}
	}

	hub, err := fleet.NewManager(ctrl.Options{})
	if err != nil {
		return err
	}
	clusters, err := multicluster.NewWatcher(hub, multicluster.Options{Namespaces: []string{fleet.Namespace}})
	if err != nil {
		return err
	}
	s := &story{fleet: fleet, clusters: clusters}
	s.controller = export.Controller{Hub: fleet.Hub.Client(), Namespace: fleet.Namespace, Report: s.hear}
	if err := s.controller.Add(ctx, clusters); err != nil {
		return err
	}

	ctx, done := context.WithTimeout(ctx, 2*time.Minute)
	defer done()
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return hub.Start(ctx) })
	both.Go(func() error {
		defer done()
		return s.tell(ctx)
	})
	return both.Wait()
}

// join does what skein cluster join --cluster-role service-export does.
func join(ctx context.Context, fleet *fleettest.Fleet, member *fleettest.Cluster) error {
	role := &rbacv1.ClusterRole{}
	if err := yaml.UnmarshalStrict([]byte(export.Role), role); err != nil {
		return err
	}
	if err := member.Client().Create(ctx, role); err != nil {
		return err
	}
	hub := enroll.Hub{Client: fleet.Hub.Client(), Namespace: fleet.Namespace, Say: func(string, ...any) {}}
	return hub.Join(ctx, enroll.JoinOptions{Name: member.Name, Admin: enroll.Admin{Config: member.ProxyConfig()}, ClusterRoles: []string{role.Name}})
}
