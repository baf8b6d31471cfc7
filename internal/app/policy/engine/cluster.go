package engine

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	multicluster "github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/internal/app/policy/match"
)

// A cluster that is not ready is treated as having one of these taints.
const (
	taintNotReady    = "cluster.karmada.io/not-ready"
	taintUnreachable = "cluster.karmada.io/unreachable"
)

// stateInvalid is that of a cluster whose source holds no usable credentials.
const stateInvalid = "Invalid"

// outageToleration is how long a cluster may be down before a policy with failover.cluster leaves it.
const outageToleration = 300 * time.Second

// Cluster is what decisions know of a member cluster. It is immutable.
type Cluster struct {
	match.Traits
	// ownLabels are the labels of its KubernetesCluster, without its source's.
	ownLabels map[string]string
	record    types.UID
	taints    []corev1.Taint
	deleting  bool
	// fromProvider is whether its source is not a Secret.
	fromProvider bool
	// outage is the key of the taint of a cluster that is not ready, and downSince when that began, if it is known.
	outage    string
	downSince time.Time
	// serves is nil if the cluster is assumed to serve every kind. free is nil if it reports no capacity.
	serves sets.Set[schema.GroupVersionKind]
	free   amounts
	// placeholder marks a cluster that is in the fleet, but of which only the name is known.
	placeholder bool
}

// NewCluster reads a KubernetesCluster. Offline, one with no status counts as ready, and as serving every kind.
func NewCluster(record *multicluster.KubernetesCluster, offline bool) *Cluster {
	status := record.Status
	c := &Cluster{Traits: match.TraitsOf(record), ownLabels: record.Labels, record: record.UID, taints: record.Spec.Taints, deleting: record.DeletionTimestamp != nil}
	c.fromProvider = status.FromProvider()
	if offline && equality.Semantic.DeepEqual(status, multicluster.KubernetesClusterStatus{}) {
		return c
	}
	c.serves = sets.New[schema.GroupVersionKind]()
	for _, enablement := range status.APIEnablements {
		for _, resource := range enablement.Resources {
			c.serves.Insert(schema.FromAPIVersionAndKind(enablement.GroupVersion, resource.Kind))
		}
	}
	switch ready := meta.FindStatusCondition(status.Conditions, multicluster.ConditionReady); {
	case status.State == multicluster.StateMissing, status.State == stateInvalid && c.fromProvider:
		c.outage = taintNotReady // The fault is the provider's, and no reason for a failover.
	case ready == nil, ready.Status == metav1.ConditionTrue && len(c.serves) == 0 && !offline: // Its served kinds have not been read yet.
		c.outage = taintNotReady
	case ready.Status == metav1.ConditionUnknown:
		c.outage, c.downSince = taintUnreachable, ready.LastTransitionTime.Time
	case ready.Status != metav1.ConditionTrue:
		c.outage, c.downSince = taintNotReady, ready.LastTransitionTime.Time
	}
	if summary := status.ResourceSummary; summary != nil && len(summary.Allocatable) > 0 {
		c.free = amountsOf(summary.Allocatable)
		c.free.add(amountsOf(summary.Allocated), -1)
		c.free.add(amountsOf(summary.Allocating), -1)
	}
	return c
}

// MissingCluster returns a cluster that the hub has no source for, and that has not left. It keeps its copies, and gets no new ones.
func MissingCluster(record *multicluster.KubernetesCluster) *Cluster {
	c := NewCluster(record, false)
	c.outage, c.downSince = taintNotReady, time.Time{}
	return c
}

// PlaceholderCluster returns a placeholder for a cluster whose KubernetesCluster is missing. It keeps its copies, and gets no new ones.
func PlaceholderCluster(name string) *Cluster {
	return &Cluster{Traits: match.Traits{Name: name}, outage: taintNotReady, placeholder: true}
}

// Ready reports whether the cluster is reachable, and enough is known about it to add or remove a copy.
func (c *Cluster) Ready() bool { return c.outage == "" }

func (c *Cluster) withoutSecretLabels() *Cluster {
	if c.fromProvider {
		return c
	}
	plain := *c
	plain.Labels = c.ownLabels
	return &plain
}

// hasOnlyName reports whether its KubernetesCluster has no labels, zones, provider or region.
func (c *Cluster) hasOnlyName() bool {
	return len(c.ownLabels)+len(c.Zones) == 0 && c.Provider+c.Region == ""
}

// sameButForCapacity reports whether two clusters differ at most in free capacity. other may be nil.
func (c *Cluster) sameButForCapacity(other *Cluster) bool {
	return other != nil && equality.Semantic.DeepEqual(c.Traits, other.Traits) && equality.Semantic.DeepEqual(c.taints, other.taints) &&
		maps.Equal(c.ownLabels, other.ownLabels) && c.record == other.record && c.fromProvider == other.fromProvider && c.deleting == other.deleting && c.outage == other.outage && c.downSince.Equal(other.downSince) && c.placeholder == other.placeholder && c.serves.Equal(other.serves)
}

// untoleratedTaint returns a taint that prevents a new copy.
func (c *Cluster) untoleratedTaint(tolerations []corev1.Toleration) (taint corev1.Taint, found bool) {
	taints := c.taints
	if c.outage != "" {
		taints = append(slices.Clip(taints), corev1.Taint{Key: c.outage, Effect: corev1.TaintEffectNoSchedule})
	}
	for _, taint := range taints {
		if _, tolerated := toleration(taint, tolerations); !tolerated && taint.Effect != corev1.TaintEffectPreferNoSchedule {
			return taint, true
		}
	}
	return taint, false
}

// evictionTime returns when a copy must leave the cluster and because of which taint, or the zero time. firstSeen is used for a taint that has
// no TimeAdded.
func (c *Cluster) evictionTime(tolerations []corev1.Toleration, failsOver bool, firstSeen time.Time) (at time.Time, because string) {
	consider := func(taint corev1.Taint, since time.Time, period time.Duration) {
		if deadline := since.Add(period); period != forever && (at.IsZero() || deadline.Before(at)) {
			at, because = deadline, "the taint "+taint.ToString()
		}
	}
	for _, taint := range c.taints {
		switch period, tolerated := toleration(taint, tolerations); {
		case taint.Effect != corev1.TaintEffectNoExecute:
		case !tolerated:
			consider(taint, firstSeen, 0)
		default:
			consider(taint, ptr.Deref(taint.TimeAdded, metav1.NewTime(firstSeen)).Time, period)
		}
	}
	consider(c.outageTaint(), c.downSince, c.outageLimit(tolerations, failsOver))
	return at, because
}

func (c *Cluster) outageTaint() corev1.Taint {
	return corev1.Taint{Key: c.outage, Effect: corev1.TaintEffectNoExecute}
}

// outageLimit returns how long a policy lets its copies stay on the cluster while it is down. It is forever for a cluster that is up.
func (c *Cluster) outageLimit(tolerations []corev1.Toleration, failsOver bool) time.Duration {
	if c.downSince.IsZero() {
		return forever
	}
	period, tolerated := toleration(c.outageTaint(), tolerations)
	if !tolerated && failsOver {
		return outageToleration
	}
	return period
}

// needsClock reports whether a time-limited toleration applies to a taint without TimeAdded, so that skein must record when it first saw it.
func (c *Cluster) needsClock(tolerations []corev1.Toleration) bool {
	return slices.ContainsFunc(c.taints, func(taint corev1.Taint) bool {
		period, _ := toleration(taint, tolerations)
		return taint.Effect == corev1.TaintEffectNoExecute && taint.TimeAdded == nil && period != forever
	})
}

const forever = time.Duration(math.MaxInt64)

// toleration returns the shortest time for which the taint is tolerated.
func toleration(taint corev1.Taint, tolerations []corev1.Toleration) (period time.Duration, tolerated bool) {
	period = forever
	for _, t := range tolerations {
		if !t.ToleratesTaint(logr.Discard(), &taint, false) {
			continue
		}
		tolerated = true
		if seconds := t.TolerationSeconds; seconds != nil && *seconds < int64(period/time.Second) {
			period = time.Duration(max(*seconds, 0)) * time.Second
		}
	}
	return period, tolerated
}
