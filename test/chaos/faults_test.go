package chaos_test

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/pkg/multicluster"
)

// slowLinkRate, in bytes a second, makes discovery and lists take seconds, and still lets the watches keep up with the writer.
const slowLinkRate = 32 << 10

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
		return r.loseHub(f.silent, processes...)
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
		r.rotate(c)
	case quickRejoin:
		r.leave(c)
		r.join(c)
	case slowLink:
		c.Slow(slowLinkRate)
		r.updateCanary(c, configMaps)
		return func() {
			r.awaitCurrentIfReady(c)
			c.Heal()
		}
	case silentWatch:
		c.Silence()
		r.updateCanary(c, configMaps)
		return func() { r.awaitCurrentIfReady(c) }
	case withdrawnRBAC:
		r.must(c.Restrict(r.ctx))
		return func() {
			r.awaitDegraded(c, multicluster.ReasonForbidden)
			r.must(c.Unrestrict(r.ctx))
		}
	case lostNamespace:
		return r.loseNamespace(c)
	case undecodableObject:
		return r.breakGadget(c)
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
		r.during(func() error { return r.fleet.Member("east").Restart(r.ctx) })
	case hubRestart:
		r.during(func() error { return r.fleet.Hub.Restart(r.ctx) })
	case restoreWithOutage, restoreBumped, restoreWithoutOutage:
		return r.restoreEast(fleettest.RestoreOptions{BumpRevision: f.kind == restoreBumped, NoOutage: f.kind == restoreWithoutOutage})
	case hubRestore:
		r.restoreHub()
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

// loseNamespace leaves the account with permissions in only one of its two namespaces, as the deletion of the other would.
func (r *rig) loseNamespace(c *cluster) (end func()) {
	binding := &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: "controllers"},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: "system:serviceaccounts"}},
	}
	r.must(c.Client().Create(r.ctx, binding))
	r.must(c.Restrict(r.ctx))
	return func() {
		r.awaitDegraded(c, multicluster.ReasonForbidden)
		r.awaitIsServed(c, configMaps)
		r.must(c.Unrestrict(r.ctx))
		r.must(c.Client().Delete(r.ctx, binding))
	}
}

// breakGadget makes one Gadget undecodable. The test never deletes it, so the checker allows no Deleted for it.
func (r *rig) breakGadget(c *cluster) (end func()) {
	setTimeout := func(value string) {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"timeout":%q}`, value))
		r.await(func() error { return c.Client().Patch(r.ctx, gadgets.named(c.namespace, breakableName), patch) })
	}
	setTimeout("1d")
	return func() {
		r.awaitDegraded(c, multicluster.ReasonInvalidObject)
		r.awaitIsServed(c, gadgets)
		setTimeout("24h")
	}
}

// during checks that the control cluster is served while a server restarts or is restored.
func (r *rig) during(outage func() error) {
	var running sync.WaitGroup
	defer running.Wait()
	result := make(chan error, 1)
	running.Go(func() { result <- outage() })
	r.awaitControlIsServed()
	r.must(<-result)
}

func (r *rig) uninstallWidgets() {
	for _, c := range r.eastClusters() {
		c.writer.stopWidgets()
	}
	east, crd := r.fleet.Member("east").Client(), widgets.crd()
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
	east := r.eastClusters()
	for _, c := range east {
		r.await(func() error { return errors.Join(r.hasStatus(c, lacksWidgets), r.checker.hasNoWidgets(c.name)) })
		r.awaitIsServed(c, configMaps)
	}
	r.must(r.fleet.Member("east").InstallCRDs(fleettest.CRDs{Objects: []*apiextensionsv1.CustomResourceDefinition{widgets.crd()}}))
	for _, c := range east {
		c.writer.startWidgets()
	}
}

func (r *rig) awaitControlIsServed() { r.awaitIsServed(r.clusters[controlCluster], configMaps) }

// awaitIsServed makes a change, and waits until the unsharded controller has reconciled it.
func (r *rig) awaitIsServed(c *cluster, k kind) {
	value := r.updateCanary(c, k)
	r.await(func() error { return r.checker.hasReconciled(object{c.name, k, canaryName}, value) })
}

func (r *rig) updateCanary(c *cluster, k kind) (value string) {
	r.await(func() (err error) {
		value, err = c.writer.updateCanary(r.ctx, k)
		return err
	})
	return value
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
