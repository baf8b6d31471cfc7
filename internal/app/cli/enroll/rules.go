package enroll

import (
	"errors"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/skein/skein/internal/yaml"
)

// Rules are RBAC rules, by the namespace that they hold in. Those under "" hold in all.
type Rules map[string][]rbacv1.PolicyRule

// ReadRules gathers the rules of ClusterRoles and Roles. The rules of one that names no namespace hold in namespaces, if
// any are given. It reports whether there was such a one.
func ReadRules(documents []yaml.Document, namespaces []string) (rules Rules, usedNamespaces bool, err error) {
	if len(documents) == 0 {
		return nil, false, errors.New("the files have no ClusterRole or Role")
	}
	rules = Rules{}
	for _, doc := range documents {
		found, own, err := rulesOf(doc)
		if err != nil {
			return nil, false, err
		}
		in := slices.Compact(slices.Sorted(slices.Values(namespaces)))
		switch {
		case own != "":
			in = []string{own}
		case len(in) > 0:
			usedNamespaces = true
		case doc.Object.GetKind() == "Role":
			return nil, false, fmt.Errorf("%s: the Role names no namespace; pass --namespace", doc.Source)
		default:
			in = []string{""}
		}
		if err := checkRules(found, in[0] != ""); err != nil {
			return nil, false, fmt.Errorf("%s: %w", doc.Source, err)
		}
		for _, namespace := range in {
			rules[namespace] = append(rules[namespace], found...)
		}
	}
	return rules, usedNamespaces, nil
}

// rulesOf returns a document's rules, and its namespace if it is a Role. As for an API server, a ClusterRole's means nothing.
func rulesOf(doc yaml.Document) (rules []rbacv1.PolicyRule, namespace string, err error) {
	switch kind := doc.Object.GetKind(); kind {
	case "ClusterRole":
		role, err := yaml.DecodeInput[rbacv1.ClusterRole](doc, rbacv1.SchemeGroupVersion.WithKind(kind))
		if err != nil {
			return nil, "", err
		}
		if role.AggregationRule != nil {
			return nil, "", fmt.Errorf("%s: aggregationRule: join takes only rules; create this ClusterRole on the member, and pass --cluster-role", doc.Source)
		}
		return role.Rules, "", nil
	case "Role":
		role, err := yaml.DecodeInput[rbacv1.Role](doc, rbacv1.SchemeGroupVersion.WithKind(kind))
		if err != nil {
			return nil, "", err
		}
		if role.Namespace != "" && len(validation.IsDNS1123Label(role.Namespace)) > 0 {
			return nil, "", fmt.Errorf("%s: metadata.namespace: %.80q is not a namespace's name", doc.Source, role.Namespace)
		}
		return role.Rules, role.Namespace, nil
	default:
		return nil, "", fmt.Errorf("%s: is a %.80q, and join takes only ClusterRoles and Roles; it makes the account and the bindings itself", doc.Source, kind)
	}
}

// checkRules refuses what an API server would, but can say in which document it is.
func checkRules(rules []rbacv1.PolicyRule, inNamespace bool) error {
	if len(rules) == 0 {
		return errors.New("has no rules")
	}
	for n, rule := range rules {
		var problem string
		switch forURLs := len(rule.NonResourceURLs) > 0; {
		case len(rule.Verbs) == 0:
			problem = "has no verbs"
		case forURLs && inNamespace:
			problem = "nonResourceURLs cannot be granted in a namespace"
		case forURLs && len(rule.APIGroups)+len(rule.Resources)+len(rule.ResourceNames) > 0:
			problem = "nonResourceURLs need a rule of their own"
		case !forURLs && len(rule.Resources) == 0:
			problem = "has no resources"
		case !forURLs && len(rule.APIGroups) == 0:
			problem = `has no apiGroups; that of Pods and Services is ""`
		default:
			continue
		}
		return fmt.Errorf("rules[%d]: %s", n, problem)
	}
	return nil
}
