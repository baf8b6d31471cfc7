package sharding

import (
	"math"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/ptr"
)

// GroupLabel is on every Lease of a group, with the group's name.
const GroupLabel = "skein.dev/shard-group"

// leavingAnnotation is on the Lease of a replica that is shutting down, and wants no cluster.
const leavingAnnotation = "skein.dev/leaving"

// A Lease is named after its group, then one of these, and then the replica's id or the cluster.
const (
	replicaInfix = ".replica."
	clusterInfix = ".cluster."
	hubSuffix    = ".hub"
)

type lease = coordinationv1.Lease

func newID() string { return rand.String(16) }

func (r *Replica) replicaLeaseName(id string) string { return r.Group + replicaInfix + id }

func (r *Replica) clusterLeaseName(cluster string) string {
	if cluster == "" {
		return r.Group + hubSuffix
	}
	return r.Group + clusterInfix + cluster
}

func (r *Replica) newLease(name string) *lease {
	return &lease{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{GroupLabel: r.Group}}}
}

// withHolder returns a copy of l that names this replica.
func (r *Replica) withHolder(l *lease, id string) *lease {
	l = l.DeepCopy()
	l.Spec.HolderIdentity = new(r.holder(id))
	l.Spec.LeaseDurationSeconds = new(int32(math.Ceil(r.Duration.Seconds())))
	l.Spec.AcquireTime = new(metav1.NowMicro())
	return l
}

// withoutHolder returns a copy of l that names nobody.
func withoutHolder(l *lease) *lease {
	l = l.DeepCopy()
	l.Spec.HolderIdentity = nil
	return l
}

func (r *Replica) holder(id string) string { return r.Identity + "_" + id }

// holderOf returns the zero candidate if there is no Lease, or it names nobody.
func holderOf(l *lease) candidate {
	if l == nil {
		return candidate{}
	}
	holder := ptr.Deref(l.Spec.HolderIdentity, "")
	split := strings.LastIndexByte(holder, '_')
	return candidate{identity: holder[:max(split, 0)], id: holder[split+1:]}
}

// durationOf is the holder's own lease time, which need not be this replica's.
func (r *Replica) durationOf(l *lease) time.Duration {
	if seconds := l.Spec.LeaseDurationSeconds; seconds != nil {
		return time.Duration(*seconds) * time.Second
	}
	return r.Duration
}

// sameLease also compares the holders, since a restored hub gives out the same versions again.
func sameLease(a, b *lease) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.UID == b.UID && a.ResourceVersion == b.ResourceVersion && holderOf(a) == holderOf(b)
}

func unchanged(l *lease) metav1.DeleteOptions {
	return metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &l.UID, ResourceVersion: &l.ResourceVersion}}
}

// Observe takes each change to the group's Leases, in the order of one watch. The replica keeps l and does not change it.
func (r *Replica) Observe(l *lease, deleted bool) {
	if id, ok := strings.CutPrefix(l.Name, r.Group+replicaInfix); ok {
		r.observePeer(id, l, deleted)
		return
	}
	name, ok := strings.CutPrefix(l.Name, r.Group+clusterInfix)
	if l.Name == r.clusterLeaseName("") {
		name, ok = "", true
	}
	if deleted {
		l = nil
	}
	if ok {
		r.editCluster(name, func(c *clusterState) { c.observe(l) })
	}
}
