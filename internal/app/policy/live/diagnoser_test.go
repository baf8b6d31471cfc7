package live

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
)

// countingMember has every dependency, and answers each list with all its Pods or Events.
type countingMember struct {
	pods   []corev1.Pod
	events []corev1.Event
	hangs  bool

	mu       sync.Mutex
	requests map[string]int
}

func (m *countingMember) count(request string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests[request]++
}

// takeRequests returns those since the last call.
func (m *countingMember) takeRequests() map[string]int {
	synctest.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	requests := m.requests
	m.requests = map[string]int{}
	return requests
}

func (m *countingMember) Get(ctx context.Context, _ client.ObjectKey, _ client.Object, _ ...client.GetOption) error {
	if m.count("get"); m.hangs {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (m *countingMember) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	switch list := list.(type) {
	case *corev1.PodList:
		m.count("pods")
		list.Items = m.pods
	case *corev1.EventList:
		m.count("events")
		list.Items = m.events
	}
	return nil
}

func diagnoserOf(t *testing.T, members map[string]*countingMember) *diagnoser {
	for _, m := range members {
		m.requests = map[string]int{}
	}
	return newDiagnoser(t.Context(), diagnoserOptions{
		member: func(cluster string) (client.Reader, error) { return members[cluster], nil },
		busy:   func() bool { return false }, changed: func(engine.ID) {}, log: zap.NewNop(),
	})
}

// unreadyWorkload is named app-N, and selects that as the label app.
func unreadyWorkload(t *testing.T, namespace string, n int) (engine.ID, causeProbe) {
	live := flow[unstructured.Unstructured](t, `apiVersion: apps/v1, kind: StatefulSet, metadata: {name: app-%d, uid: app-%[1]d}, spec: {selector: {matchLabels: {app: app-%[1]d}}, template: {spec: {containers: []}}}`, n)
	return engine.ID{Namespace: namespace, Name: live.GetName()}, causeProbe{live: live, unready: true, pods: true, dependencies: []kinds.Dependency{{Kind: "ConfigMap", Name: "menu"}}}
}

func TestTheCopiesOfANamespaceShareItsReadsAndBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 100
		east := &countingMember{}
		for n := 0; n < count; n += 2 {
			east.pods = append(east.pods, *flow[corev1.Pod](t, `metadata: {labels: {app: app-%d}}, status: {conditions: [{type: PodScheduled, status: "False", reason: Cause%[1]d}]}`, n))
			east.events = append(east.events, *flow[corev1.Event](t, `involvedObject: {uid: app-%d}, lastTimestamp: "2026-01-01T00:00:00Z", reason: FailedCreate, message: Cause%[1]d`, n+1))
		}
		d := diagnoserOf(t, map[string]*countingMember{"east": east})
		set := func(n int) func() (probeResult, bool) {
			id, probe := unreadyWorkload(t, "shop", n)
			d.set(id, map[string]causeProbe{"east": probe})
			return func() (probeResult, bool) { return d.result(id, "east", probe) }
		}
		var results []func() (probeResult, bool)
		for n := range count {
			results = append(results, set(n))
		}
		assert.Empty(t, east.takeRequests(), "a copy that is only starting costs nothing")
		time.Sleep(diagnosisDelay)
		assert.Equal(t, map[string]int{"get": 1, "pods": 1, "events": 1}, east.takeRequests())
		for n, result := range results {
			found, _ := result()
			assert.Contains(t, []string{found.cause.Reason, found.cause.Message}, fmt.Sprint("Cause", n))
		}

		time.Sleep(10 * time.Minute)
		east.takeRequests()
		time.Sleep(time.Hour)
		assert.InDelta(t, 32, east.takeRequests()["pods"], 2, "one list in about two minutes")

		late := set(count)
		time.Sleep(2 * diagnosisDelay)
		east.takeRequests()
		_, done := late()
		assert.True(t, done, "a new probe does not wait for the others' interval")

		for n := range count + 1 {
			id, _ := unreadyWorkload(t, "shop", n)
			d.set(id, nil)
		}
		time.Sleep(time.Hour)
		assert.Empty(t, east.takeRequests())
		assert.Empty(t, d.clusters)
	})
}

func TestEachClusterHasItsOwnLimitAndOneThatHangsDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const namespaces = 4 * diagnosisRate
		east := &countingMember{}
		d := diagnoserOf(t, map[string]*countingMember{"east": east, "west": {hangs: true}})
		for n := range namespaces {
			id, probe := unreadyWorkload(t, fmt.Sprint("team-", n), n)
			d.set(id, map[string]causeProbe{"east": probe, "west": probe})
		}
		time.Sleep(diagnosisDelay + time.Second + time.Millisecond)
		require.Equal(t, 2*diagnosisRate, east.takeRequests()["pods"])
		time.Sleep(2 * time.Second)
		synctest.Wait()
		for n := range namespaces {
			id, probe := unreadyWorkload(t, fmt.Sprint("team-", n), n)
			_, done := d.result(id, "east", probe)
			assert.True(t, done, id)
		}
	})
}
