package providers

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/pkg/multicluster"
)

func TestStaticReportsANameThatIsGivenTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := multicluster.Registration{Name: "east", Config: &rest.Config{Host: "https://first.invalid"}}
		r, _ := start(t, Static(first, multicluster.Registration{Name: "west"}, multicluster.Registration{Name: "east"}))
		require.Equal(t, []string{"east", "west"}, r.names())
		require.Equal(t, first, r.cluster("east"))
		requireReason(t, r.problem(), multicluster.ReasonNameConflict, `"east" is given twice`)
	})
}
