package engine

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/app/policy/match"
)

// currentRules is the Basis.Rules of a placement that is made now.
const currentRules = 1

// keepEarlierRules keeps using v0.1.0's rules for a template that the current rules would place differently, so that an upgrade moves and
// restarts nothing. That ends when the template or its policy is edited, or once the rules agree.
func (d *decider) keepEarlierRules(p *Policy) error {
	basis, last := &d.Status.Basis, d.previous.Basis
	if basis.Rules = currentRules; last.Rules == currentRules || len(d.previous.Clusters) == 0 {
		return nil
	}
	edit, err := EditOf(d.template.Unstructured)
	if err != nil {
		return err
	}
	inForce := d.spec != nil && d.spec.SchedulerName == policy.DefaultScheduler
	// A restore gives the template another UID, and so another Edit.
	if last.Edit != "" && last.Edit != edit && last.UID == basis.UID ||
		inForce && (!equality.Semantic.DeepEqual(last.Spec, basis.Spec) || d.rescheduleToken(p) != last.Reschedule) {
		return nil
	}
	if !inForce && len(d.placedCopies()) > 0 {
		basis.Rules = last.Rules // It cannot be decided until a policy is in force.
		return nil
	}
	if _, crdKnown := d.scalePaths[d.subject.GVK]; inForce && d.spec.rules.Divides() && kinds.Custom(d.id.GroupKind) && !crdKnown {
		basis.Rules = last.Rules // Its CRD may yet show that it has replicas.
	}

	var differences []string
	if d.secretLabelsMatter() {
		differences = append(differences, "the labels of the clusters' Secrets do not count")
		d.viewClusters((*Cluster).withoutSecretLabels)
	}
	if inForce && kinds.Custom(d.id.GroupKind) && (d.spec.rules.Divides() && d.hasReplicas() || d.failover().Application != nil) {
		differences = append(differences, "each cluster gets all replicas, and none is left for being unhealthy")
		d.legacyWhole = true
	}
	if len(differences) > 0 {
		basis.Rules, basis.Edit = last.Rules, edit
		d.ineffective("it is placed as v0.1.0 placed it, until it or its policy is edited or the annotation %s gets a new value: %s",
			placement.RescheduleAnnotation, strings.Join(differences, "; "))
	}
	return nil
}

func (d *decider) hasReplicas() bool {
	workload, err := kinds.WorkloadOf(d.template.Unstructured, d.scalePaths[d.subject.GVK])
	return err == nil && workload != nil
}

// secretLabelsMatter reports whether the labels of a cluster's Secret change how the policy or an override treats it.
func (d *decider) secretLabelsMatter() bool {
	var all targets
	var tests []func(*match.Traits) string
	for _, override := range d.Decision.overrides {
		all = append(all, targetsOf(override.Spec)...)
	}
	if d.spec != nil {
		all.addPropagation(d.spec.PropagationSpec)
		for _, constraint := range d.spec.Placement.SpreadConstraints {
			tests = append(tests, func(cluster *match.Traits) string { return cluster.Labels[constraint.SpreadByLabel] })
		}
	}
	for _, t := range all {
		if t.LabelSelector != nil {
			matches := matcher(t.ClusterAffinity)
			tests = append(tests, func(cluster *match.Traits) string { return fmt.Sprint(matches(cluster)) })
		}
	}
	return slices.ContainsFunc(tests, func(test func(*match.Traits) string) bool {
		return slices.ContainsFunc(d.clusters, func(c *Cluster) bool { return test(&c.Traits) != test(&c.withoutSecretLabels().Traits) })
	})
}

// recallCompletions fills in each copy's completions for a Job that v0.1.0 divided, since that version did not store them.
func (d *decider) recallCompletions() {
	last := d.previous.Basis
	if last.Rules == currentRules || last.Spec == nil {
		return
	}
	scheduling, parts := last.Spec.Placement.ReplicaScheduling, d.placedOrDeparted()
	if scheduling != nil && scheduling.ReplicaSchedulingType != policy.Duplicated && len(parts) > 0 && parts[0].Completions == nil {
		d.shareCompletions(parts)
	}
}
