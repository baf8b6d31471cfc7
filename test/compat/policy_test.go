package compat_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/diff"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inventory "github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/live"
	"github.com/skein/skein/internal/core/controller"
	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/test/internal/await"
)

// decideAgain returns the stored Placements, and what the engine decides when it starts from them.
func decideAgain(t *testing.T, r release) (map[engine.ID]*placement.Placement, []engine.Planned) {
	opts := engine.Options{ClusterNamespace: servers.Namespace}
	state, records := engine.NewState(opts), map[engine.ID]*placement.Placement{}
	now := r.objects("resources.yaml")[0].GetCreationTimestamp().Add(time.Minute)
	for _, sample := range r.objects("resources.yaml") {
		switch obj := decode[client.Object](t, sample).(type) {
		case *inventory.KubernetesCluster:
			state.SetCluster(engine.NewCluster(obj, false), now)
		case *placement.Placement:
			id, named := opts.TemplateOf(obj)
			require.True(t, named, "%s is now called %s", obj.Name, opts.PlacementKey(id))
			records[id] = obj
			state.SetDecision(id, obj.Status.DeepCopy())
		default:
			if sample.GroupVersionKind().Group == policy.SchemeGroupVersion.Group {
				state.SetPolicy(engine.NewPolicy(obj))
			}
		}
	}
	var templates []*engine.Template
	for _, obj := range r.objects("templates.yaml") {
		templates = append(templates, &engine.Template{Unstructured: obj})
	}
	return records, state.Plan(templates, func(engine.ID, string) engine.Observation { return engine.Observation{Known: true} }, now)
}

// A different digest would count as an edit, and move workloads at an upgrade.
func TestStoredPlacementsAreUnchanged(t *testing.T) {
	shares := func(status *placement.PlacementStatus) (copies []placement.Copy) {
		for _, c := range status.Clusters {
			copies = append(copies, placement.Copy{Name: c.Name, Role: c.Role, Replicas: c.Replicas, Record: c.Record})
		}
		return copies
	}
	eachRelease(t, func(t *testing.T, r release) {
		records, plan := decideAgain(t, r)
		require.Len(t, plan, len(records))
		for _, planned := range plan {
			require.Contains(t, records, planned.ID)
			then := &records[planned.ID].Status
			assert.Empty(t, planned.Failures())
			assert.Equal(t, then.Policy, planned.Status.Policy, planned.ID)
			assert.Equal(t, shares(then), shares(planned.Status), planned.ID)
			assert.Empty(t, planned.Ineffective, "%s needs no earlier rules", planned.ID)
			then.Basis.Rules = planned.Status.Basis.Rules
			assert.True(t, equality.Semantic.DeepEqual(then.Basis, planned.Status.Basis), "%s:\n%s", planned.ID, diff.Diff(then.Basis, planned.Status.Basis))
		}
	})
}

func TestPropagatedCopiesAreStillTheHubs(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		copies := restore(t, r.objects("copies-east.yaml")...)
		members, err := controller.FleetOf(watch(t, multicluster.Options{Cache: live.Options{HubID: hubID}.MemberCache()}))
		require.NoError(t, err)
		sender := live.NewCopies(t.Context(), members, live.CopyOptions{Hub: hubID, Reported: func(engine.ID) {}, Resurvey: func(string) {}})
		await.That(t, func(c *assert.CollectT) { assert.NotNil(c, members.Connection(multicluster.LocalCluster)) })
		_, plan := decideAgain(t, r)
		require.Len(t, plan, len(copies))
		deliver := func(action engine.Action, edit func(*object)) {
			for _, planned := range plan {
				obj := planned.Copies["east"].Object.DeepCopy()
				edit(obj)
				order := live.Work{Action: action, GVK: obj.GroupVersionKind(), Object: obj, Template: planned.Status.Basis.UID}
				require.NoError(t, sender.Send(planned.ID, map[string]live.Work{multicluster.LocalCluster: order}))
			}
			await.That(t, func(c *assert.CollectT) {
				for _, planned := range plan {
					outcome := sender.Outcome(planned.ID, multicluster.LocalCluster, nil)
					assert.True(c, outcome.State == placement.StateApplied || outcome.Gone, "%s: %s %s", planned.ID, outcome.State, outcome.Message)
				}
			})
		}

		deliver(engine.Apply, func(*object) {})
		requireUntouched(t, copies...)

		// A field goes only if the same field manager leaves it out.
		require.Contains(t, r.text("copies-east.yaml"), "tier: front")
		deliver(engine.Apply, func(obj *object) { unstructured.RemoveNestedField(obj.Object, "metadata", "labels", "tier") })
		deliver(engine.Release, func(*object) {})
		for _, obj := range copies {
			now := reread(t.Context(), t, obj)
			marks := labels.Merge(now.GetLabels(), now.GetAnnotations())
			delete(marks, placement.RescheduleAnnotation)
			for key := range marks {
				assert.NotRegexp(t, `^tier$|^skein\.dev/`, key, nameOf(obj))
			}
		}
	})
}
