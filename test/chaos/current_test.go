package chaos_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/pkg/multicluster"
)

// These are the checks of G11.

// currentWithin is the time for two renewals of a watch, each of which may be 10 s overdue, for one retry of 10 s, and for a list.
const currentWithin = 2*(watchTimeout+10*time.Second) + 15*time.Second

// looksReady also holds for a cluster that only lacks a CRD, since that says nothing against its other kinds.
func (c clusterReport) looksReady() bool {
	return c.Status == healthy ||
		c.Status == lacksWidgets && !slices.ContainsFunc(c.Reasons, func(reason string) bool { return reason != multicluster.ReasonKindNotServed })
}

// currentIfReady compares the cached canary with the server's.
func (c clusterReport) currentIfReady(cluster string, canary state) error {
	if c.looksReady() && c.Canary != canary.Value {
		return fmt.Errorf("G11: %s shows %s, but its cache has the canary at %q and its server at %q", cluster, c.Status, c.Canary, canary.Value)
	}
	return nil
}

func (c clusterReport) degradedBy(cluster, reason string) error {
	if !strings.HasPrefix(c.Status, statusText(multicluster.StateDegraded, "")) || !slices.Contains(c.Reasons, reason) {
		return fmt.Errorf("G11: %s shows %s with the problems %v, and should be degraded by %s", cluster, c.Status, c.Reasons, reason)
	}
	return nil
}

func (r *rig) awaitCurrentIfReady(c *cluster) {
	r.t.Helper()
	r.awaitWithin(currentWithin, func() error {
		held := contents{}
		if err := held.read(r.ctx, c, configMaps); err != nil {
			return err
		}
		answer := r.ask(unsharded, command{ReadCanary: c.name, Namespace: c.namespace})
		return answer.Clusters[c.name].currentIfReady(c.name, held[object{c.name, configMaps, canaryName}])
	})
}

func (r *rig) awaitDegraded(c *cluster, reason string) {
	r.t.Helper()
	r.awaitWithin(currentWithin, func() error { return r.ask(unsharded, command{}).Clusters[c.name].degradedBy(c.name, reason) })
}
