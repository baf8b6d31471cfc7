package chaos_test

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/fleettest"
)

func (r *rig) play(next round) {
	for _, f := range next.faults {
		// A cluster that has not been served since it joined gets no ClusterRemoved.
		if f.kind == removal {
			r.await(func() error { return errors.Join(r.registrationsAreKnown(), r.checker.servedBy(1, f.target)) })
		}
	}
	held := time.After(next.hold)
	var ends []func()
	for _, f := range next.faults {
		if end := r.begin(f); end != nil {
			ends = append(ends, end)
		}
	}
	<-held
	r.awaitControlIsServed()
	for _, end := range ends {
		end()
	}
}

// begin returns what ends the fault, or nil if it is over already.
func (r *rig) begin(f fault) (end func()) {
	c := r.clusters[f.target]
	switch f.kind {
	case hubOutage:
		return r.loseHub(f.silent, append([]string{unsharded}, replicas...)...)
	case replicaLosesHub:
		return r.loseHub(f.silent, f.target)
	case cut:
		c.Cut()
		return c.Heal
	case hang:
		c.Hang()
		return c.Heal
	case compaction:
		// Only a watch that has fallen behind notices.
		c.Cut()
		return func() {
			r.must(r.fleet.Compact(r.ctx))
			c.Heal()
		}
	case replicaKill:
		r.must(r.controllers[f.target].kill())
		return func() { r.start(f.target) }
	case replicaStop:
		r.must(r.controllers[f.target].stop())
		return func() { r.start(f.target) }
	case rotation:
		r.must(c.Rotate(r.ctx))
	case quickRejoin:
		r.leave(c)
		r.join(c)
	case hookPanics:
		return r.breakHooks(c, panics)
	case hookBlocks:
		return r.breakHooks(c, blocks)
	case removal:
		removed := r.checker.expectRemoval(c.name)
		r.leave(c)
		return func() {
			r.await(removed)
			r.join(c)
		}
	case crdRemoval:
		r.uninstallWidgets()
		return r.installWidgets
	case memberRestart:
		r.restart(r.fleet.Member("east"))
	case hubRestart:
		r.restart(r.fleet.Hub)
	default:
		r.t.Fatalf("no such fault: %d", f.kind)
	}
	return nil
}

func (r *rig) loseHub(silent bool, controllers ...string) (heal func()) {
	for _, name := range controllers {
		if hub := r.controllers[name].hub; silent {
			hub.Hang()
		} else {
			hub.Cut()
		}
	}
	return func() {
		for _, name := range controllers {
			r.controllers[name].hub.Heal()
		}
	}
}

func (r *rig) breakHooks(c *cluster, how hookFault) (end func()) {
	met := r.checker.expectHookFault(c.name)
	r.ask(unsharded, command{Cluster: c.name, HookFault: how})
	return func() {
		r.await(met)
		r.awaitControlIsServed()
		r.ask(unsharded, command{Cluster: c.name, HookFault: noHookFault})
	}
}

func (r *rig) restart(server *fleettest.Cluster) {
	var restarting sync.WaitGroup
	defer restarting.Wait()
	result := make(chan error, 1)
	restarting.Go(func() { result <- server.Restart(r.ctx) })
	r.awaitControlIsServed()
	r.must(<-result)
}

func (r *rig) uninstallWidgets() {
	for _, c := range r.clusters {
		if c.onEast() {
			c.writer.stopWidgets()
		}
	}
	east, crd := r.fleet.Member("east").Client(), widgetCRD()
	r.must(east.Delete(r.ctx, crd))
	r.await(func() error {
		err := east.Get(r.ctx, client.ObjectKeyFromObject(crd), crd)
		if apierrors.IsNotFound(err) {
			return nil
		}
		return errors.Join(errors.New("the CRD is still there"), err)
	})
}

// installWidgets first checks G6 without the CRD: the status says so, and the other loops go on.
func (r *rig) installWidgets() {
	var east []*cluster
	for _, c := range r.clusters {
		if c.onEast() {
			east = append(east, c)
			r.await(func() error { return errors.Join(r.hasStatus(c, lacksWidgets), r.checker.hasNoWidgets(c.name)) })
			r.awaitIsServed(c)
		}
	}
	r.must(r.fleet.Member("east").InstallCRDs(fleettest.CRDs{Objects: []*apiextensionsv1.CustomResourceDefinition{widgetCRD()}}))
	for _, c := range east {
		c.writer.startWidgets()
	}
}

func (r *rig) awaitControlIsServed() { r.awaitIsServed(r.clusters[controlCluster]) }

// awaitIsServed makes a change, and waits until the unsharded controller has reconciled it.
func (r *rig) awaitIsServed(c *cluster) {
	var value string
	r.await(func() (err error) {
		value, err = c.writer.updateCanary(r.ctx)
		return err
	})
	r.await(func() error { return r.checker.hasReconciled(object{c.name, configMaps, canaryName}, value) })
}

func (r *rig) registrationsAreKnown() error {
	for name := range r.controllers {
		known := r.ask(name, command{}).Clusters
		for _, c := range r.clusters {
			if got := known[c.name]; got.Registration != strconv.Itoa(c.joins) {
				return fmt.Errorf("%s has %+v for %s, which has joined %d times", name, got, c.name, c.joins)
			}
		}
	}
	return nil
}
