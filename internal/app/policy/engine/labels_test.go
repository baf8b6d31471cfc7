package engine_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	multicluster "github.com/skein/skein/api/multicluster/v1alpha1"
	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
)

const notProd = "placement: {clusterAffinity: {labelSelector: {matchExpressions: [{key: env, operator: NotIn, values: [prod]}]}}}"

func TestOnlyALabelThatIsUsedCallsForNewDecisions(t *testing.T) {
	for name, c := range map[string]struct {
		steps []step
		want  engine.Change
	}{
		"none uses it":   {[]step{set(pp("p", "placement: {clusterAffinity: {labelSelector: {matchLabels: {team: a}}}}"))}, engine.NoChange},
		"an expression":  {[]step{set(pp("p", notProd))}, engine.AnyChange},
		"matchLabels":    {[]step{set(pp("p", "placement: {clusterAffinity: {labelSelector: {matchLabels: {env: prod}}}}"))}, engine.AnyChange},
		"a spread":       {[]step{set(pp("p", "placement: {spreadConstraints: [{spreadByLabel: env, minGroups: 1}, {spreadByField: cluster}]}"))}, engine.AnyChange},
		"a refused edit": {[]step{set(pp("p")), settle, set(pp("p", "placement: {clusterAffinity: {labelSelector: {matchLabels: {env: prod}}}}"))}, engine.AnyChange},
		"an earlier spec that a template still has": {[]step{set(pp("p", notProd)), settle, set(pp("p", "activationPreference: Lazy"))}, engine.AnyChange},
	} {
		t.Run(name, func(t *testing.T) {
			h, a := newHub(t), cluster("a").meta("labels: {team: a}")
			h.set(a, web(1))
			h.run(c.steps...)
			h.settle()
			relabelled := decode[multicluster.KubernetesCluster](t, a.with("status: {secretLabels: {env: prod}}"))
			assert.Equal(t, c.want, h.state.SetCluster(engine.NewCluster(relabelled, false), h.now))
		})
	}
}

func TestAProvidersLabelsCountForWhatV010Placed(t *testing.T) {
	asV010 := stored(func(s *placement.PlacementStatus) { s.Basis.Rules = 0 })
	scenarios{
		"keep a new cluster out": {settle, asV010, set(cluster("b").with("status: {state: Ready, secretLabels: {env: prod}}")), settlesAt("web: a=1")},
	}.run(t, cluster("a"), web(1), pp("p", notProd))
}

func TestAProvidersFaultCausesNoFailover(t *testing.T) {
	notReady := func(status string) step { return set(cluster("b").down("False").with("status: {" + status + "}")) }
	scenarios{
		"missing":                  {settle, notReady("state: Missing"), after(3600), settlesAt("web: a=1 b=1")},
		"invalid":                  {settle, notReady("state: Invalid"), after(3600), settlesAt("web: a=1 b=1")},
		"unlike a Secret's":        {settle, notReady("state: Invalid, secretRef: {name: b}"), after(3600), next("web: a=1 b/Removing/Waiting")},
		"but gets no new template": {notReady("state: Missing"), settlesAt("web: a=1")},
	}.run(t, cluster("a"), cluster("b"), web(1), pp("p", "failover: {cluster: {}}"))
}
