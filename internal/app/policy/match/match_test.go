package match_test

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/match"
)

func parse[T any](t *testing.T, text string) (value T) {
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestAffinity(t *testing.T) {
	cluster := &match.Traits{Name: "a", Labels: map[string]string{"tier": "gold"}, Region: "east", Zones: []string{"z1", "z2"}}
	field := func(expression string) string { return "fieldSelector: {matchExpressions: [{" + expression + "}]}" }
	for spec, want := range map[string]string{
		"": "",
		"clusterNames: [], labelSelector: {}, fieldSelector: {}":          "",
		"clusterNames: [a], exclude: [a]":                                 "it is excluded",
		"clusterNames: [b]":                                               "it is not in clusterNames",
		"clusterNames: [a], labelSelector: {matchLabels: {tier: silver}}": "its labels do not match",
		field("key: region, operator: In, values: [east]"):                "",
		field("key: provider, operator: In, values: ['']"):                "its provider does not match",
		field("key: provider, operator: NotIn, values: [aws]"):            "",
		field("key: zone, operator: In, values: [z2, z3]"):                "",
		field("key: zone, operator: NotIn, values: [z2]"):                 "its zone does not match",
		field("key: zone, operator: NotIn, values: [z3]"):                 "",
	} {
		affinity, err := match.NewAffinity(parse[*policy.ClusterAffinity](t, "{"+spec+"}"))
		if got := affinity.Mismatch(cluster); err != nil || got != want {
			t.Errorf("%s: got %q, %v, want %q", spec, got, err, want)
		}
	}
}

func TestSelectors(t *testing.T) {
	subject := match.Subject{GVK: schema.FromAPIVersionAndKind("v1", "Pod"), Namespace: "shop", Name: "web", Labels: map[string]string{"app": "web"}}
	const pod = "apiVersion: v1, kind: Pod"
	for _, c := range []struct {
		namespace, specs string
		want             match.Precision
	}{
		{"", "", match.ByKind},
		{"shop", "", match.ByKind},
		{"bank", "", match.None},
		{"", "{" + pod + "}", match.ByKind},
		{"", "{apiVersion: v2, kind: Pod}", match.None},
		{"", "{" + pod + ", namespace: bank}", match.None},
		{"bank", "{" + pod + ", namespace: shop}", match.None},
		{"shop", "{" + pod + ", labelSelector: {}}", match.ByLabels},
		{"", "{" + pod + ", labelSelector: {matchLabels: {app: api}}}", match.None},
		{"", "{" + pod + ", name: web, labelSelector: {matchLabels: {app: api}}}", match.ByName},
		{"", "{" + pod + ", name: api, labelSelector: {}}", match.None},
		{"shop", "{" + pod + ", name: web}, {" + pod + "}", match.ByName},
	} {
		selectors, err := match.NewSelectors(parse[[]policy.ResourceSelector](t, "["+c.specs+"]"), c.namespace)
		if got := match.Best(selectors, subject); err != nil || got != c.want {
			t.Errorf("%s in %q: got %v, %v, want %v", c.specs, c.namespace, got, err, c.want)
		}
		var index match.Index[string]
		if index.Add("p", selectors); c.want != match.None && !slices.Equal(index.Candidates(subject), []string{"p"}) {
			t.Errorf("%s in %q: the index has %q", c.specs, c.namespace, index.Candidates(subject))
		}
		if index.Remove("p", selectors); len(index.Candidates(subject)) > 0 {
			t.Errorf("%s in %q: it is still in the index", c.specs, c.namespace)
		}
	}
}

func TestAMalformedLabelSelectorIsAnError(t *testing.T) {
	const malformed = "{labelSelector: {matchExpressions: [{key: k, operator: Near}]}}"
	if _, err := match.NewAffinity(parse[*policy.ClusterAffinity](t, malformed)); err == nil {
		t.Error("NewAffinity takes it")
	}
	if _, err := match.NewSelectors(parse[[]policy.ResourceSelector](t, "["+malformed+"]"), ""); err == nil {
		t.Error("NewSelectors takes it")
	}
}
