package engine_test

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	policy "github.com/skein/skein/api/policy/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
)

// fieldCase runs a policy twice, with each of two values in place of the $ in it.
type fieldCase struct {
	// spec and metadata are fields of the policy.
	spec, metadata string
	values, wants  [2]string
	// before and after are the steps that run before and after the policy is created.
	before, after []step
	// inert says that the field is meant to change nothing, and ineffective that the second value is reported as that.
	inert, ineffective bool
	// refused says that the second value makes the policy invalid.
	refused bool
}

type fieldCases map[string]fieldCase

func differs(spec, one, wantOne, other, wantOther string, after ...step) fieldCase {
	return fieldCase{spec: spec, values: [2]string{one, other}, wants: [2]string{wantOne, wantOther}, after: after}
}

func (c fieldCase) given(before ...step) fieldCase {
	c.before = before
	return c
}

func (c fieldCase) inMetadata(metadata string) fieldCase {
	c.metadata = metadata
	return c
}

func noEffect(spec, metadata, want string) fieldCase {
	return fieldCase{spec: spec, metadata: metadata, values: [2]string{"one", "two"}, wants: [2]string{want, want}, inert: true}
}

// nest adds a family of cases under a path. Their specs go where within has a %.
func (all fieldCases) nest(path, within string, family fieldCases) {
	for field, c := range family {
		c.spec = strings.Replace(within, "%", c.spec, 1)
		all[path+"."+field] = c
	}
}

func TestEachFieldChangesTheOutcome(t *testing.T) {
	data, err := os.ReadFile("../testdata/fields.tsv")
	if err != nil {
		t.Fatal(err)
	}
	cases := map[string]fieldCases{
		policy.KindPropagationPolicy:        propagationCases(pp, op),
		policy.KindClusterPropagationPolicy: propagationCases(cpp, cop),
		policy.KindOverridePolicy:           overrideCases(op),
		policy.KindClusterOverridePolicy:    overrideCases(cop),
		policy.KindFederatedResourceQuota:   quotaCases(),
	}
	for _, row := range strings.Split(strings.TrimSpace(string(data)), "\n")[1:] {
		cells := strings.Split(row, "\t")
		kind, field := cells[0], cells[1]
		t.Run(kind+"/"+field, func(t *testing.T) {
			c, found := cases[kind][field]
			if !found {
				t.Fatal("this row has no case")
			}
			c.check(t, kind, field)
		})
		delete(cases[kind], field)
	}
	for kind, unused := range cases {
		if len(unused) > 0 {
			t.Errorf("%s has no rows for %q", kind, slices.Sorted(maps.Keys(unused)))
		}
	}
}

func (c fieldCase) check(t *testing.T, kind, field string) {
	if (c.wants[0] == c.wants[1]) != c.inert {
		t.Fatalf("the case wants %q, and inert is %t", c.wants, c.inert)
	}
	var variants [2]doc
	for n, value := range c.values {
		d := policyOf(kind, "p")
		if strings.HasSuffix(kind, "PropagationPolicy") {
			d = d.spec(deployments)
		}
		variants[n] = d.spec(strings.ReplaceAll(c.spec, "$", value)).meta(strings.ReplaceAll(c.metadata, "$", value))

		h := newHub(t)
		h.set(
			cluster("a", "provider: aws, region: east").meta("labels: {tier: gold}").room(8),
			cluster("b", "provider: east, region: west").meta("labels: {tier: silver, rank: gold}").room(4),
			web(4),
		)
		write := set(variants[n])
		if c.refused && n == 1 {
			write = setInvalid(variants[n])
		}
		h.run(slices.Concat(c.before, []step{write}, c.after, []step{next(c.wants[n])})...)
		if p := h.policies[engine.IDOf(variants[n].object())]; p.Policy != nil && strings.Contains(strings.Join(p.Ineffective, ""), field+" has no effect") != (c.ineffective && n == 1) {
			t.Errorf("with %s, it reports %q", value, p.Ineffective)
		}
	}

	changed, index := differences(leaves(variants[0]), leaves(variants[1])), regexp.MustCompile(`\[\d+]`)
	if len(changed) == 0 || slices.ContainsFunc(changed, func(at string) bool { return !strings.HasPrefix(index.ReplaceAllString(at, "")+".", "."+field+".") }) {
		t.Errorf("the two policies differ in %q", changed)
	}
}

// affinityCases take the outcomes for when only a is selected, and only b.
func affinityCases(a, b string) fieldCases {
	expression := func(selector, fields, forA, forB string) fieldCase {
		return differs(selector+": {matchExpressions: [{"+fields+"}]}", forA, a, forB, b)
	}
	return fieldCases{
		"clusterNames":                            differs("clusterNames: [$]", "a", a, "b", b),
		"exclude":                                 differs("exclude: [$]", "b", a, "a", b),
		"labelSelector.matchLabels":               differs("labelSelector: {matchLabels: {tier: $}}", "gold", a, "silver", b),
		"labelSelector.matchExpressions.key":      expression("labelSelector", "key: $, operator: In, values: [gold]", "tier", "rank"),
		"labelSelector.matchExpressions.operator": expression("labelSelector", "key: tier, operator: $, values: [gold]", "In", "NotIn"),
		"labelSelector.matchExpressions.values":   expression("labelSelector", "key: tier, operator: In, values: [$]", "gold", "silver"),
		"fieldSelector.matchExpressions.key":      expression("fieldSelector", "key: $, operator: In, values: [east]", "region", "provider"),
		"fieldSelector.matchExpressions.operator": expression("fieldSelector", "key: region, operator: $, values: [east]", "In", "NotIn"),
		"fieldSelector.matchExpressions.values":   expression("fieldSelector", "key: region, operator: In, values: [$]", "east", "west"),
	}
}

// selectorCases take the outcomes for when web is selected, and when it is not.
func selectorCases(kind doc, selected, missed string, before ...step) fieldCases {
	before = append(before, set(web(4).meta("labels: {app: web}")))
	selector := func(fields, hit, miss string) fieldCase {
		return differs("apiVersion: apps/v1, kind: Deployment, "+fields, hit, selected, miss, missed).given(before...)
	}
	all := fieldCases{
		"apiVersion":                         differs("apiVersion: $, kind: Deployment", "apps/v1", selected, "apps/v2", missed).given(before...),
		"kind":                               differs("apiVersion: apps/v1, kind: $", "Deployment", selected, "StatefulSet", missed).given(before...),
		"name":                               selector("name: $", "web", "api"),
		"namespace":                          selector("namespace: $", "shop", "bank"),
		"labelSelector.matchLabels":          selector("labelSelector: {matchLabels: {app: $}}", "web", "api"),
		"labelSelector.matchExpressions.key": selector("labelSelector: {matchExpressions: [{key: $, operator: Exists}]}", "app", "team"),
		"labelSelector.matchExpressions.operator": selector("labelSelector: {matchExpressions: [{key: app, operator: $}]}", "Exists", "DoesNotExist"),
		"labelSelector.matchExpressions.values":   selector("labelSelector: {matchExpressions: [{key: app, operator: In, values: [$]}]}", "web", "api"),
	}
	if namespaced(kind) {
		c := all["namespace"]
		c.refused = true
		all["namespace"] = c
	}
	return all
}

func namespaced(d doc) bool { return d.object().GetNamespace() != "" }

type maker func(name string, spec ...string) doc

func quotaCases() fieldCases {
	const toA = "overall: {cpu: 9}, staticAssignments: [{clusterName: a, hard: {cpu: 1}}]"
	return fieldCases{
		"metadata.name":        differs(toA, "one", "one: a{cpu=1}", "two", "two: a{cpu=1}").inMetadata("name: $"),
		"metadata.namespace":   differs(toA, "shop", "p: a{cpu=1}", "bank", "bank/p: a{cpu=1}").inMetadata("namespace: $"),
		"metadata.labels":      differs(toA, "one", "p: a{k=one cpu=1}", "two", "p: a{k=two cpu=1}").inMetadata("labels: {k: $}"),
		"metadata.annotations": differs(toA, "one", "p: a{k=one cpu=1}", "two", "p: a{k=two cpu=1}").inMetadata("annotations: {k: $}"),
		"spec.overall":         differs("overall: {cpu: $}", "8", "web: a=4 b=4", "7", "web QuotaExceeded:").given(set(pp("p"))),

		"spec.staticAssignments.clusterName": differs("overall: {cpu: 9}, staticAssignments: [{clusterName: $, hard: {cpu: 1}}]", "a", "p: a{cpu=1}", "b", "p: b{cpu=1}"),
		"spec.staticAssignments.hard":        differs("overall: {cpu: 9}, staticAssignments: [{clusterName: a, hard: {cpu: $}}]", "1", "p: a{cpu=1}", "2", "p: a{cpu=2}"),
	}
}
