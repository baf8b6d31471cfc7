package cli_test

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/cli/crds"
	"github.com/skein/skein/internal/app/policy/heartbeat"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/test/internal/hub"
)

var statusTemplates = flag.Int("status.templates", 10_000, "how many templates BenchmarkStatus has")

const (
	statusClusters = 100
	// Each policy has a namespace of its own. One template in unhealthyEvery has a bad image on all its clusters.
	templatesPerPolicy = 10
	unhealthyEvery     = 100
)

// BenchmarkStatus times the whole process of skein status, beside a typed client that lists the Placements in pages and keeps none.
// It writes what a running hub would have stored, so no member is needed.
func BenchmarkStatus(b *testing.B) {
	for _, copies := range []int{3, statusClusters} {
		b.Run(fmt.Sprint("copies=", copies), func(b *testing.B) {
			server := hubWithPlacements(b, copies)
			path, err := hub.WriteKubeconfig(b.TempDir(), server.Config())
			require.NoError(b, err)
			skein := hub.Process{Kubeconfig: path}
			timeStatus := func(wantProblems int, args ...string) time.Duration {
				require.NoError(b, heartbeat.Renew(b.Context(), server.Client(), "default"))
				cmd, began := skein.Command(append([]string{"status", "--cluster-namespace", "default"}, args...)...), time.Now()
				printed, err := cmd.CombinedOutput()
				took := time.Since(began)
				require.Equal(b, 2, cmd.ProcessState.ExitCode(), "%v: %s", err, printed)
				require.Equal(b, wantProblems, strings.Count(string(printed), "cannot pull"), "%s", printed)
				return took
			}
			var listing, fleet, one time.Duration
			for b.Loop() {
				began, count := time.Now(), 0
				require.NoError(b, content.EachListed(b.Context(), server.Client(), &placement.PlacementList{}, func(*placement.Placement) error {
					count++
					return nil
				}))
				listing += time.Since(began)
				require.Equal(b, *statusTemplates, count)
				fleet += timeStatus((count + unhealthyEvery - 1) / unhealthyEvery)
				one += timeStatus(1, "pp/policy-0")
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(listing.Seconds()/float64(b.N), "list-s")
			b.ReportMetric(fleet.Seconds()/float64(b.N), "fleet-s")
			b.ReportMetric(float64(fleet)/float64(listing), "fleet-ratio")
			b.ReportMetric(float64(one)/float64(listing), "named-ratio")
		})
	}
}

func benchCluster(n int) string { return fmt.Sprintf("cluster-%03d", n) }

func holds(names ...string) (conditions []metav1.Condition) {
	for _, name := range names {
		conditions = append(conditions, metav1.Condition{Type: name, Status: metav1.ConditionTrue, Reason: name, ObservedGeneration: 1, LastTransitionTime: metav1.Now()})
	}
	return conditions
}

func hubWithPlacements(b *testing.B, copies int) *fleettest.Cluster {
	scheme := runtime.NewScheme()
	all, err := crds.All()
	require.NoError(b, errors.Join(err, v1alpha1.AddToScheme(scheme), policy.AddToScheme(scheme), placement.AddToScheme(scheme)))
	server := fleettest.New(b, fleettest.Options{Scheme: scheme, CRDs: fleettest.CRDs{Objects: all}}).Hub
	c := server.Client()
	writers, ctx := errgroup.WithContext(b.Context())
	writers.SetLimit(8)
	withStatus := func(obj client.Object) error {
		created := content.Copy(obj)
		if err := c.Create(ctx, created); err != nil {
			return err
		}
		obj.SetResourceVersion(created.GetResourceVersion())
		return c.Status().Update(ctx, obj)
	}

	for n := range statusClusters {
		record := &v1alpha1.KubernetesCluster{ObjectMeta: metav1.ObjectMeta{Name: benchCluster(n), Labels: map[string]string{"env": "prod"}}}
		record.Status.State, record.Status.Conditions = "Ready", holds(v1alpha1.ConditionReady, v1alpha1.ConditionSurveyed)
		for group := range 25 { // About as many kinds as a cluster with a few operators serves.
			served := v1alpha1.APIEnablement{GroupVersion: fmt.Sprintf("group-%d.example.com/v1", group)}
			for kind := range 4 {
				served.Resources = append(served.Resources, v1alpha1.APIResource{Name: fmt.Sprint("resources", kind), Kind: fmt.Sprint("Resource", kind)})
			}
			record.Status.APIEnablements = append(record.Status.APIEnablements, served)
		}
		writers.Go(func() error { return withStatus(record) })
	}
	for first := 0; first < *statusTemplates; first += templatesPerPolicy {
		p := &policy.PropagationPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint("team-", first), Name: fmt.Sprint("policy-", first)}}
		p.Spec.ResourceSelectors = []policy.ResourceSelector{{APIVersion: "apps/v1", Kind: "Deployment"}}
		p.Spec.Placement.ClusterAffinity = &policy.ClusterAffinity{LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"env": "prod"}}}
		p.Status = policy.PolicyStatus{
			Matched: templatesPerPolicy, Claimed: templatesPerPolicy, Applied: templatesPerPolicy, LastValid: &policy.ValidSpec{Propagation: p.Spec.DeepCopy()},
			Conditions: holds(policy.ConditionValid, policy.ConditionEffective, policy.ConditionSatisfied, policy.ConditionMatched, policy.ConditionHealthy),
		}
		writers.Go(func() error {
			err := c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.Namespace}})
			for n := first; err == nil && n < min(first+templatesPerPolicy, *statusTemplates); n++ {
				err = c.Create(ctx, benchPlacement(p, n, copies))
			}
			return errors.Join(err, withStatus(p))
		})
	}
	require.NoError(b, writers.Wait())
	return server
}

func benchPlacement(p *policy.PropagationPolicy, n, copies int) *placement.Placement {
	name := fmt.Sprint("app-", n)
	record := &placement.Placement{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: name + ".deployment.apps"},
		Spec:       placement.PlacementSpec{APIVersion: "apps/v1", Kind: "Deployment", Name: name},
		Status: placement.PlacementStatus{
			Conditions: holds(placement.ConditionScheduled, placement.ConditionApplied, placement.ConditionHealthy),
			Policy:     &placement.Reference{Kind: policy.KindPropagationPolicy, Name: p.Name},
			Basis:      placement.Basis{Spec: &p.Spec, Replicas: new(int32(2))},
		},
	}
	first := n % (statusClusters - copies + 1)
	for cluster := first; cluster < first+copies; cluster++ {
		c := placement.Copy{
			Name: benchCluster(cluster), Role: placement.RolePlaced, State: placement.StateApplied, Healthy: new(n%unhealthyEvery != 0),
			Replicas: new(int32(2)), DesiredReplicas: new(int32(2)), ReadyReplicas: new(int32(2)),
		}
		if !*c.Healthy {
			c.ReadyReplicas, c.HealthReason, c.HealthMessage = new(int32(0)), "ImagePullBackOff", "container main: cannot pull shop:typo"
		}
		record.Status.Clusters = append(record.Status.Clusters, c)
	}
	return record
}
