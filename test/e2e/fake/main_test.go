// Package fake_test checks fleettest.Fake: what a test can do with it, and that its clusters agree with real ones.
package fake_test

import (
	"errors"
	goruntime "runtime"
	"slices"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	builtin "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"

	meshv1 "github.com/skein/skein/test/internal/fixture/mesh/v1alpha1"
)

func TestMain(m *testing.M) {
	// On two threads, the race detector can crash at the timers of a synctest bubble: https://go.dev/issue/78156.
	goruntime.GOMAXPROCS(1)
	ctrl.SetLogger(logr.Discard())
	goleak.VerifyTestMain(m)
}

const finalizer = "example.com/test"

func newScheme(t testing.TB) *runtime.Scheme {
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(builtin.AddToScheme(scheme), meshv1.AddToScheme(scheme)))
	return scheme
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

func configMap(name string) *corev1.ConfigMap { return &corev1.ConfigMap{ObjectMeta: named(name)} }

// journal records the calls of hooks.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line)
}

func (j *journal) all() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.lines)
}
