package heartbeat

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// leaseReader has a Lease with the time that renewed returns.
type leaseReader struct {
	client.Reader
	renewed func() time.Time
}

func (r leaseReader) Get(_ context.Context, _ client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	if lease, ok := obj.(*coordinationv1.Lease); ok {
		lease.Spec.RenewTime = new(metav1.NewMicroTime(r.renewed()))
	}
	return nil
}

func TestCheck(t *testing.T) {
	for name, c := range map[string]struct {
		age, wantWait       time.Duration
		renews, wantRunning bool
	}{
		"renewed":                {age: Interval, wantRunning: true},
		"expired":                {age: time.Minute, wantWait: Interval + 2*time.Second},
		"expired long ago":       {age: time.Hour},
		"a clock that is ahead":  {age: -time.Hour, renews: true, wantWait: Interval, wantRunning: true},
		"stopped in the future":  {age: -time.Hour, wantWait: Interval + 2*time.Second},
		"a clock that is behind": {age: time.Minute, renews: true, wantWait: Interval, wantRunning: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			running, _, err := Check(t.Context(), leaseReader{renewed: func() time.Time {
				if c.renews {
					return began.Add(time.Since(began).Truncate(Interval) - c.age)
				}
				return began.Add(-c.age)
			}}, "skein-system")
			require.NoError(t, err, name)
			assert.Equal(t, c.wantRunning, running, name)
			assert.Equal(t, c.wantWait, time.Since(began), name)
		})
	}
}
