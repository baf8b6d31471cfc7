package inventory

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/pkg/multicluster"
)

const interval = time.Hour

func complete() *survey {
	return &survey{version: "v1.37.0", served: []v1alpha1.APIEnablement{{GroupVersion: "v1"}}, resources: &v1alpha1.ResourceSummary{}}
}

// member is a polled cluster whose surveys give the result that the test has set.
type member struct {
	*poller
	result  atomic.Pointer[survey]
	surveys atomic.Int64
}

// startMember returns once the first survey has ended. It must be called in a synctest bubble.
func startMember(t *testing.T, first *survey) *member {
	t.Helper()
	m := &member{poller: &poller{interval: interval, changed: func(string) error { return nil }, clusters: map[string]*clusterState{}}}
	m.result.Store(first)
	run := m.add("east", func(context.Context) *survey {
		m.surveys.Add(1)
		return m.result.Load()
	})
	done := make(chan error)
	go func() { done <- run(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, <-done) })
	synctest.Wait()
	return m
}

func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestAFirstSurveyThatMeetsAnOutageFollowsTheRecovery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := startMember(t, &survey{err: multicluster.ErrClusterNotConnected})
		advance(interval / 2)
		require.Nil(t, m.latest("east"))

		m.result.Store(complete())
		m.pollNow("east")
		advance(time.Second)
		assert.Equal(t, complete(), m.latest("east"))
	})
}

// An outage that ends before a probe notices it changes no status, so nothing calls pollNow.
func TestASurveyThatFailsIsRetriedBeforeTheInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := startMember(t, &survey{err: errors.New("connection reset")})
		require.Error(t, m.latest("east").err)

		m.result.Store(complete())
		advance(minRetry)
		assert.Equal(t, complete(), m.latest("east"))
	})
}

func TestOtherSurveysWaitForTheInterval(t *testing.T) {
	forbidden, partial := complete(), complete()
	forbidden.resources, forbidden.err = nil, apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("no role"))
	partial.err = errors.New("an aggregated API is down")
	for name, result := range map[string]*survey{"complete": complete(), "forbidden": forbidden, "partial discovery": partial} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := startMember(t, result)
				advance(interval - time.Second)
				assert.EqualValues(t, 1, m.surveys.Load())
				advance(interval / 2)
				assert.EqualValues(t, 2, m.surveys.Load())
			})
		})
	}
}

// emptyCluster has no objects, and records the options of a list of Pods.
type emptyCluster struct {
	client.Reader
	pods client.ListOptions
}

func (c *emptyCluster) List(_ context.Context, list client.ObjectList, opts ...client.ListOption) error {
	if _, ok := list.(*corev1.PodList); ok {
		c.pods.ApplyOptions(opts)
	}
	return nil
}

func TestFinishedPodsAreNotListed(t *testing.T) {
	cluster := &emptyCluster{}
	require.NoError(t, new(survey).readCapacity(t.Context(), cluster))
	require.NotNil(t, cluster.pods.FieldSelector)
	for phase, listed := range map[string]bool{"Pending": true, "Running": true, "Unknown": true, "Succeeded": false, "Failed": false} {
		assert.Equal(t, listed, cluster.pods.FieldSelector.Matches(fields.Set{"status.phase": phase}), phase)
	}
}
