package kinds

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/skein/skein/internal/kube/content"
)

func TestDescribe(t *testing.T) {
	const (
		two     = ` metadata: {generation: 2}, spec: {replicas: 2}, status: {observedGeneration: 2, `
		quota   = `conditions: [{type: ReplicaFailure, status: "True", reason: FailedCreate, message: "pods is forbidden: exceeded quota: q"}]}`
		widget  = `Widget spec: {size: 3}, status: `
		rollout = "RollingOut: its rollout has not finished"
		short   = "NotReady: some of its replicas are not available"
	)
	for _, c := range []struct{ object, want string }{
		{`Deployment` + two + `replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2}`, "2/2"},
		{`Deployment` + two + `replicas: 2, updatedReplicas: 2, readyReplicas: 1, availableReplicas: 1}`, "1/2 " + short},
		{`Deployment` + two + `replicas: 2, updatedReplicas: 1, readyReplicas: 2, availableReplicas: 2}`, "2/2 " + rollout},
		// The one new Pod does not start, and the old one serves.
		{`Deployment status: {replicas: 2, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}`, "1/1 " + rollout},
		{`Deployment spec: {paused: true}`, "0/1 RollingOut: its rollout is paused"},
		{`Deployment spec: {replicas: 0}`, "0/0"},
		{`Deployment` + two + quota, "0/2 QuotaExceeded: pods is forbidden: exceeded quota: q"},
		{`ReplicaSet` + two + strings.Replace(quota, "exceeded quota: q", "no account", 1), "0/2 FailedCreate: pods is forbidden: no account"},
		{`Deployment metadata: {generation: 3}, status: {observedGeneration: 2, ` + quota, "0/1 NotObserved: no controller on the cluster has acted on its last change"},
		{`Deployment` + two + `conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded, message: late}]}`, "0/2 ProgressDeadlineExceeded: late"},
		{`StatefulSet` + two + `replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}`, "1/2 " + rollout},
		// These rollouts go no further until their user acts.
		{`Deployment spec: {paused: true}, status: {replicas: 1, readyReplicas: 1, availableReplicas: 1}`, "1/1"},
		{`StatefulSet spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, status: {updatedReplicas: 1, readyReplicas: 3, availableReplicas: 3}`, "3/3"},
		{`StatefulSet spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 1}}}, status: {updatedReplicas: 1, readyReplicas: 3, availableReplicas: 3}`, "3/3 " + rollout},
		{`StatefulSet spec: {replicas: 3, updateStrategy: {type: OnDelete}}, status: {readyReplicas: 2, availableReplicas: 2}`, "2/3 " + short},
		{`DaemonSet spec: {updateStrategy: {type: OnDelete}}, status: {desiredNumberScheduled: 3, numberReady: 3, numberAvailable: 3}`, "3/3"},
		{`ReplicaSet` + two + `readyReplicas: 2, availableReplicas: 2}`, "2/2"},
		{`DaemonSet status: {desiredNumberScheduled: 3, updatedNumberScheduled: 3, numberReady: 2, numberAvailable: 2}`, "2/3 " + short},

		{`Job spec: {parallelism: 3, completions: 5}, status: {succeeded: 3, ready: 1}`, "1/2"},
		{`Job spec: {parallelism: 3}, status: {succeeded: 1, active: 2, ready: 2}`, "2/2"},
		{`Job spec: {suspend: true}`, "0/0"},
		{`Job status: {conditions: [{type: Complete, status: "True"}]}`, "-/-"},
		{`Job status: {conditions: [{type: FailureTarget, status: "True", reason: BackoffLimitExceeded, message: often}]}`, "-/- BackoffLimitExceeded: often"},
		{`Pod status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`, "1/1"},
		{`Pod status: {phase: Failed}`, "-/- Failed: it has failed"},
		{`Pod status: {phase: Pending}`, "0/1 NotReady: it is not ready"},
		{`Pod metadata: {name: p}, status: {containerStatuses: [{name: c, image: x, state: {waiting: {reason: ErrImagePull}}}]}`, "0/1 ErrImagePull: Pod p, container c: cannot pull x"},

		{`ConfigMap`, "-/-"},
		{`Service spec: {type: LoadBalancer}`, "-/- NoAddress: its load balancer has no address"},
		{`PersistentVolumeClaim status: {phase: Lost}`, "-/- NotBound: it is Lost"},
		{widget + `{}`, "-/3"},
		{widget + `{readyReplicas: 1}`, "1/3 " + short},
		{widget + `{conditions: [{type: Ready, status: "False"}]}`, "-/3 NotReady: its condition Ready is False"},
		{widget + `{conditions: [{type: Reconciling, status: "True"}, {type: Stalled, status: "True", reason: NoLicence, message: buy one}]}`, "-/3 NoLicence: buy one"},
		{widget + `broken`, "-/3"},
	} {
		path := ""
		if strings.HasPrefix(c.object, "Widget") {
			path = ".spec.size"
		}
		d := Describe(parse(t, c.object), path)
		count := func(n *int32) string {
			if n == nil {
				return "-"
			}
			return fmt.Sprint(*n)
		}
		assert.Equal(t, c.want, strings.TrimSuffix(fmt.Sprintf("%s/%s %s", count(d.Ready), count(d.Desired), d.Cause.Reason+": "+d.Cause.Message), " : "), c.object)
	}
}

func typedPod(t *testing.T, text string) *corev1.Pod {
	p, err := content.As(&corev1.Pod{}, fields(t, text))
	require.NoError(t, err)
	return p
}

func TestPodCause(t *testing.T) {
	const (
		main    = `containerStatuses: [{name: main, image: "shop:9", `
		crashed = `{terminated: {exitCode: 137, reason: OOMKilled, message: password=hunter2}}`
		crash   = "Pod p, container main: it has exited with code 137 (OOMKilled)"
	)
	runningFor := func(age time.Duration) string {
		return fmt.Sprintf(`state: {running: {startedAt: %q}}, lastState: %s}]`, timestamp(time.Now().Add(-age)), crashed)
	}
	for status, want := range map[string]Cause{
		main + runningFor(time.Hour): {},
		main + `state: {waiting: {reason: ImagePullBackOff, message: not found}}}]`:             {"ImagePullBackOff", "Pod p, container main: cannot pull shop:9: not found"},
		main + `state: {waiting: {reason: CreateContainerConfigError, message: no such key}}}]`: {"CreateContainerConfigError", "Pod p, container main: no such key"},
		main + `state: {waiting: {reason: RunContainerError, message: bad PASSWORD=hunter2}}}]`: {"RunContainerError", "Pod p, container main: it cannot be started; see the Pod's status"},
		main + `state: {waiting: {reason: CrashLoopBackOff}}, lastState: ` + crashed + `}]`:     {"CrashLoopBackOff", crash},
		main + runningFor(time.Second):                                                                   {"CrashLoopBackOff", crash},
		main + `state: ` + crashed + `}]`:                                                                {"CrashLoopBackOff", crash},
		main + `ready: true, ` + runningFor(time.Second):                                                 {},
		main + `state: {waiting: {reason: ContainerCreating}}}]`:                                         {},
		`initContainerStatuses: [{name: setup, state: {terminated: {exitCode: 0}}}]`:                     {},
		`initContainerStatuses: [{name: setup, image: x, state: {waiting: {reason: ErrImagePull}}}]`:     {"ErrImagePull", "Pod p, container setup: cannot pull x"},
		`conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: 0/3 nodes}]`: {"Unschedulable", "Pod p: 0/3 nodes"},
	} {
		assert.Equal(t, want, PodCause(typedPod(t, `metadata: {name: p}, status: {`+status+`}`)), status)
	}
}

func TestIsUnreadyPodOf(t *testing.T) {
	for text, want := range map[string]bool{
		`status: {phase: Pending}`: true,
		`status: {phase: Failed}`:  false,
		`status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`: false,
		`metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}`:                 false,
		`metadata: {ownerReferences: [{name: till-5d8f, controller: true}]}`:    true,
		`metadata: {ownerReferences: [{name: other-5d8f, controller: true}]}`:   false,
	} {
		assert.Equal(t, want, IsUnreadyPodOf(typedPod(t, text), "till"), text)
	}
}

func TestPodSelectorNeverSelectsEveryPod(t *testing.T) {
	assert.Equal(t, "a=b", PodSelector(parse(t, `Deployment spec: {selector: {matchLabels: {a: b}}}`)).String())
	for _, object := range []string{`Deployment spec: {selector: {}}`, `Deployment spec: {selector: broken}`, `CronJob`, `PodDisruptionBudget spec: {selector: {matchLabels: {a: b}}}`} {
		assert.Nil(t, PodSelector(parse(t, object)), object)
	}
}

func TestRequiredDependencies(t *testing.T) {
	assert.Equal(t, []Dependency{{"ConfigMap", "both"}, {"Secret", "needed"}}, RequiredDependencies(parse(t, `Pod spec: {
		imagePullSecrets: [{name: pull}],
		volumes: [{secret: {secretName: needed}}, {secret: {secretName: spare, optional: true}}, {configMap: {name: both}}],
		containers: [{envFrom: [{configMapRef: {name: both, optional: true}}], env: [{valueFrom: {configMapKeyRef: {name: spare, optional: true}}}]}]}`)))
}
