package cli_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/internal/app/cli/crds"
)

// awaitCondition waits for "<status> <reason>".
func (d *desk) awaitCondition(name, condition, want string) *v1alpha1.KubernetesCluster {
	d.t.Helper()
	return d.awaitRecord(name, func(c *assert.CollectT, record *v1alpha1.KubernetesCluster) {
		found := meta.FindStatusCondition(record.Status.Conditions, condition)
		require.NotNil(c, found)
		assert.Equal(c, want, string(found.Status)+" "+found.Reason, found.Message)
	})
}

func cpu(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

// addWorkload makes the only nodes and Pods that any test puts on east.
func (d *desk) addWorkload() {
	d.t.Helper()
	for name, ready := range map[string]corev1.ConditionStatus{"one": corev1.ConditionTrue, "two": corev1.ConditionFalse} {
		d.must(d.east.Client().Create(d.ctx, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status:     corev1.NodeStatus{Allocatable: cpu("4"), Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
		}))
	}
	for name, node := range map[string]string{"running": "one", "finished": "one", "waiting": ""} {
		container := corev1.Container{Name: "main", Image: "none", Resources: corev1.ResourceRequirements{Requests: cpu("500m")}}
		pod := &corev1.Pod{ObjectMeta: d.meta(name), Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{container}}}
		d.must(d.east.Client().Create(d.ctx, pod))
		if name == "finished" {
			pod.Status.Phase = corev1.PodSucceeded
			d.must(d.east.Client().Status().Update(d.ctx, pod))
		}
	}
}

// The two hub tests do not run beside each other: each hub would claim the other's hand-written record.
func TestHub(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*desk){"keeps a record for each cluster": keepsRecords, "leaves people's work alone": sparesAuthors} {
		t.Run(name, func(t *testing.T) {
			d := deskAt(t, servers.Fork(t))
			d.east, d.west = d.fleet.Member("east"), d.fleet.Member("west")
			test(d)
		})
	}
}

func keepsRecords(d *desk) {
	t, bare := d.t, d.name+"-bare"
	d.addWorkload()
	d.join(d.east, "--region", "eu")
	d.must(d.west.Restrict(d.ctx))
	secret := d.register(bare, d.west)
	hub := d.start("hub", "--leader-elect", "--survey-interval", "1s")

	record := d.awaitCondition(d.name, v1alpha1.ConditionSurveyed, "True Complete")
	status := record.Status
	require.Equal(t, "eu", record.Spec.Region)
	require.Equal(t, "Ready", status.State)
	require.Regexp(t, `^v1\.\d+`, status.KubernetesVersion)
	require.Equal(t, &v1alpha1.NodeSummary{TotalNum: 2, ReadyNum: 1}, status.NodeSummary)
	sum := status.ResourceSummary
	require.Equal(t, []string{"8", "500m", "1", "500m"}, []string{sum.Allocatable.Cpu().String(), sum.Allocated.Cpu().String(), sum.Allocated.Pods().String(), sum.Allocating.Cpu().String()})
	served := map[string][]v1alpha1.APIResource{}
	for _, enablement := range status.APIEnablements {
		served[enablement.GroupVersion] = enablement.Resources
	}
	require.Contains(t, served["apps/v1"], v1alpha1.APIResource{Name: "deployments", Kind: "Deployment"})
	require.NotEmpty(t, d.awaitCondition(bare, v1alpha1.ConditionSurveyed, "False Forbidden").Status.KubernetesVersion)

	// Through a restart and another cluster's outage, with surveys all along, nothing is written.
	hub.Interrupt()
	d.west.Cut()
	hub = d.start("hub", "--leader-elect", "--survey-interval", "1s")
	down := d.awaitCondition(bare, v1alpha1.ConditionReady, "Unknown Unreachable")
	require.NotEmpty(t, down.Status.KubernetesVersion)
	listed, _ := d.ok("cluster", "list")
	require.Regexp(t, bare+` +Disconnected +Unreachable +v1\.`, listed)
	d.west.Heal()
	d.must(d.west.Unrestrict(d.ctx))
	d.awaitCondition(bare, v1alpha1.ConditionSurveyed, "True Complete")
	require.Equal(t, record.ResourceVersion, d.awaitCondition(d.name, v1alpha1.ConditionReady, "True Connected").ResourceVersion)

	d.must(d.fleet.Hub.Client().Delete(d.ctx, down))
	d.awaitCondition(bare, v1alpha1.ConditionReady, "True Connected")
	d.must(d.fleet.Hub.Client().Patch(d.ctx, secret, client.RawPatch(types.MergePatchType, []byte(`{"data":null}`))))
	require.Equal(t, "Degraded", d.awaitCondition(bare, v1alpha1.ConditionReady, "True MissingKey").Status.State)
	d.must(d.fleet.Hub.Client().Delete(d.ctx, secret))
	d.awaitGone(d.fleet.Hub, named(bare))
	d.ok("cluster", "leave", d.name)
	d.requireLeftTheHub()

	hub.Interrupt()
	require.Empty(t, hub.Stdout.String())
	require.Contains(t, hub.Stderr.String(), `"cluster":"`+bare+`"`)
}

func sparesAuthors(d *desk) {
	_, err := crds.InstallMissing(d.ctx, d.fleet.Hub.Client(), v1alpha1.SchemeGroupVersion.Group)
	d.must(err)
	written, foreign := named(d.name), named(d.name+"-foreign")
	written.Spec.Taints = []corev1.Taint{{Key: "spot", Effect: "Sometimes"}}
	require.ErrorContains(d.t, d.fleet.Hub.Client().Create(d.ctx, written), "effect must be")
	written.Spec.Taints[0].Effect = corev1.TaintEffectNoSchedule
	foreign.Annotations = map[string]string{v1alpha1.SecretAnnotation: "another-hub/east"}
	d.must(d.fleet.Hub.Client().Create(d.ctx, foreign))
	d.must(d.fleet.Hub.Client().Create(d.ctx, written))

	hub := d.start("hub")
	d.awaitCondition(d.name, v1alpha1.ConditionReady, "False NoSecret")
	d.join(d.west)
	d.awaitCondition(d.name, v1alpha1.ConditionReady, "True Connected")
	d.ok("cluster", "leave", d.name)
	require.Equal(d.t, written.Spec, d.awaitCondition(d.name, v1alpha1.ConditionReady, "False NoSecret").Spec)
	hub.Interrupt()

	d.awaitRecord(foreign.Name, func(c *assert.CollectT, record *v1alpha1.KubernetesCluster) {
		assert.Equal(c, foreign.ResourceVersion, record.ResourceVersion)
	})
	d.must(d.fleet.Hub.Client().Delete(d.ctx, written))
}
