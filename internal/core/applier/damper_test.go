package applier

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skein/skein/internal/core/workqueue"
)

func TestDamperSlowsAFightAndForgetsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d Damper
		for range freeRepairs {
			assert.Zero(t, d.Delay())
			d.Repaired()
		}
		assert.Equal(t, minBackoff, d.Delay())

		for range 20 {
			time.Sleep(d.Delay())
			d.Repaired()
		}
		assert.InEpsilon(t, workqueue.DefaultMaxBackoff, d.Delay(), 0.1)

		time.Sleep(ResetAfter + time.Second)
		d.Repaired()
		assert.Zero(t, d.Delay())
	})
}
