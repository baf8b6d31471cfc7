package enroll

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/skein/skein/internal/yaml"
)

func TestRulesHoldWhereTheirDocumentOrTheFlagSays(t *testing.T) {
	documents, err := yaml.ReadManifests([]string{"testdata/role.yaml"}, false, nil)
	require.NoError(t, err)
	configMaps := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"list", "watch"}}
	deployments := rbacv1.PolicyRule{APIGroups: []string{"apps"}, Resources: []string{"deployments"}, Verbs: []string{"*"}}

	rules, _, err := ReadRules(documents, nil)
	require.NoError(t, err)
	assert.Equal(t, Rules{"": {configMaps}, "shop": {deployments}}, rules)

	rules, used, err := ReadRules(documents, []string{"shop", "bank", "shop"})
	require.NoError(t, err)
	assert.Equal(t, Rules{"bank": {configMaps}, "shop": {configMaps, deployments}}, rules)
	assert.True(t, used)

	rules, used, err = ReadRules(documents[1:], []string{"bank"})
	require.NoError(t, err)
	assert.Equal(t, Rules{"shop": {deployments}}, rules)
	assert.False(t, used)
}

func TestBadRulesAreNamed(t *testing.T) {
	const (
		header      = "apiVersion: rbac.authorization.k8s.io/v1\nmetadata: {name: a}\n"
		clusterRole = header + "kind: ClusterRole\n"
		rule        = "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]\n"
	)
	role := strings.Replace(header, "name: a", "name: a, namespace: shop", 1) + "kind: Role\n"
	for text, want := range map[string]string{
		"# nothing\n---\n":                   "no ClusterRole or Role",
		header + "kind: RoleBinding":         `document 1 (line 1): is a "RoleBinding"`,
		clusterRole:                          "document 1 (line 1): has no rules",
		clusterRole + rule + "---\n" + role:  "document 2 (line 6): has no rules",
		header + "kind: Role\n" + rule:       "pass --namespace",
		clusterRole + "aggregationRule: {}":  "aggregationRule: join takes only rules",
		role + rule + "aggregationRule: {}":  `unknown field "aggregationRule"`,
		clusterRole + "rules: [{verb: [a]}]": `unknown field "rules[0].verb"`,
		clusterRole + "rules: [{verbs: a}]":  "rules[0].verbs: must be a list",

		strings.Replace(role, "shop", "Shop", 1) + rule:                                `"Shop" is not a namespace's name`,
		strings.Replace(role, "/v1", "/v1beta1", 1) + rule:                             "must have apiVersion: rbac.authorization.k8s.io/v1",
		clusterRole + "rules: [{apiGroups: [''], resources: [pods]}]":                  "rules[0]: has no verbs",
		clusterRole + "rules: [{apiGroups: [''], verbs: [get]}]":                       "rules[0]: has no resources",
		clusterRole + "rules: [{resources: [pods], verbs: [get]}]":                     "rules[0]: has no apiGroups",
		clusterRole + "rules: [{nonResourceURLs: [/a], resources: [b], verbs: [get]}]": "rule of their own",
		role + "rules: [{nonResourceURLs: [/metrics], verbs: [get]}]":                  "cannot be granted in a namespace",
	} {
		documents, err := yaml.ParseManifests("role.yaml", strings.NewReader(text))
		require.NoError(t, err)
		_, _, err = ReadRules(documents, nil)
		assert.ErrorContains(t, err, want, text)
	}
}
