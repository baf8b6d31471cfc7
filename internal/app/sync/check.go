package sync

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/skein/skein/pkg/broker"
)

// check returns the first problem. The syncer would find some of them too, but under its own names for the fields.
func (f file) check(getenv func(string) string) error {
	err := cmp.Or(
		required("clusterID", f.ClusterID),
		valid("clusterID", f.ClusterID, "label value", validation.IsValidLabelValue),
		valid("name", cmp.Or(f.Name, DefaultName), "DNS label", validation.IsDNS1123Label),
		errorIf(f.Workers < 0, "workers: it cannot be negative"),
		errorIf(len(f.Resources) == 0, "resources: list at least one kind"),
	)
	for n, r := range f.Resources {
		err = cmp.Or(err, inResource(n, r.check()))
	}
	return cmp.Or(err, f.checkImportNamespace(), f.Broker.check(getenv))
}

func (f file) checkImportNamespace() error {
	switch {
	case f.LocalNamespace == "":
		return errorIf(!f.KeepNamespaces && slices.ContainsFunc(f.Resources, resource.imports),
			"localNamespace: imports need a place; set it, or keepNamespaces: true")
	case f.KeepNamespaces:
		return errors.New("localNamespace and keepNamespaces: set only one")
	default:
		return validNamespace("localNamespace", f.LocalNamespace)
	}
}

func (c connection) check(getenv func(string) string) error {
	server := broker.EnvironmentVariable("APIServer")
	switch {
	case c.Kubeconfig == "" && c.Context != "":
		return errors.New("broker.context: it needs broker.kubeconfig")
	case c.Kubeconfig == "" && getenv(server) == "":
		return fmt.Errorf("broker.kubeconfig: it is required, unless $%s is set", server)
	case c.Namespace != "":
		return validNamespace("broker.namespace", c.Namespace)
	case getenv(namespaceVariable()) == "":
		return fmt.Errorf("broker.namespace: it is required, unless $%s is set", namespaceVariable())
	default:
		return validNamespace("broker.namespace, from $"+namespaceVariable(), getenv(namespaceVariable()))
	}
}

func (r resource) check() error {
	return cmp.Or(r.checkKind(), r.checkDirection(), r.checkNamespaces(), r.checkSelectors(), r.checkLabels(), r.checkDropFields())
}

func (r resource) checkKind() error {
	version, err := schema.ParseGroupVersion(r.APIVersion)
	wellFormed := err == nil && len(validation.IsDNS1035Label(version.Version)) == 0 &&
		(version.Group == "" || len(validation.IsDNS1123Subdomain(version.Group)) == 0)
	// A kind in lower case is most likely a resource's name, which the syncer would wait for as for a late CRD.
	lower := strings.ToLower(r.Kind)
	return cmp.Or(
		required("apiVersion", r.APIVersion), required("kind", r.Kind),
		errorIf(!wellFormed, fmt.Sprintf("apiVersion: %q is not of the form v1 or apps/v1", r.APIVersion)),
		errorIf(r.Kind == lower || len(validation.IsDNS1035Label(lower)) > 0, fmt.Sprintf("kind: %q is not of the form ConfigMap", r.Kind)),
	)
}

// checkDirection refuses keys that would be ignored.
func (r resource) checkDirection() error {
	unused := func(key string, set bool) error {
		return errorIf(set, fmt.Sprintf("%s: it has no effect with direction: %s", key, r.Direction))
	}
	switch r.Direction {
	case "", directionBoth:
		return nil
	case directionExport:
		return cmp.Or(unused("brokerLabelSelector", r.BrokerLabelSelector != nil), unused("brokerFieldSelector", r.BrokerFieldSelector != nil))
	case directionImport:
		return cmp.Or(
			unused("namespaces", len(r.Namespaces) > 0), unused("uniqueNames", r.UniqueNames),
			unused("renameLabels", len(r.RenameLabels) > 0), unused("setLabels", len(r.SetLabels) > 0), unused("dropFields", len(r.DropFields) > 0),
		)
	default:
		return fmt.Errorf("direction: %q is not both, export or import", r.Direction)
	}
}

func (r resource) checkNamespaces() (err error) {
	listed := map[string]bool{}
	for n, name := range r.Namespaces {
		field := fmt.Sprintf("namespaces[%d]", n)
		err = cmp.Or(err, validNamespace(field, name), errorIf(listed[name], fmt.Sprintf("%s: %q is listed twice", field, name)))
		listed[name] = true
	}
	return err
}

func (r resource) checkSelectors() error {
	byLabel, labelErr := labels.ParseToRequirements(r.LabelSelector)
	byField, fieldErr := fields.ParseSelector(r.FieldSelector)
	_, brokerLabelErr := labels.Parse(ptr.Deref(r.BrokerLabelSelector, ""))
	_, brokerFieldErr := fields.ParseSelector(ptr.Deref(r.BrokerFieldSelector, ""))
	err := cmp.Or(
		in("labelSelector", labelErr), in("fieldSelector", fieldErr),
		in("brokerLabelSelector", brokerLabelErr), in("brokerFieldSelector", brokerFieldErr),
	)
	if err != nil || !r.imports() {
		return err
	}

	// The selectors also filter the broker, where they would miss every copy in silence.
	const hidden = `%s: it is required, since %s uses %s, which is different in the broker; "" selects everything`
	changed, dropped := r.changedLabels(), sets.New(r.DropFields...)
	for _, term := range byLabel {
		if r.BrokerLabelSelector == nil && changed.Has(term.Key()) {
			return fmt.Errorf(hidden, "brokerLabelSelector", "labelSelector", term.Key())
		}
	}
	for _, term := range byField.Requirements() {
		if r.BrokerFieldSelector == nil && r.changesField(term.Field, dropped) {
			return fmt.Errorf(hidden, "brokerFieldSelector", "fieldSelector", term.Field)
		}
	}
	return nil
}

func (r resource) changedLabels() sets.Set[string] {
	changed := sets.KeySet(r.SetLabels)
	for from, to := range r.RenameLabels {
		changed.Insert(from, to)
	}
	return changed
}

func (r resource) changesField(path string, dropped sets.Set[string]) bool {
	for end, c := range path + "." {
		if c == '.' && dropped.Has(path[:end]) {
			return true
		}
	}
	return path == "metadata.namespace" || path == "metadata.name" && r.UniqueNames
}

func (r resource) checkLabels() (err error) {
	taken := map[string]bool{}
	for _, from := range slices.Sorted(maps.Keys(r.RenameLabels)) {
		to := r.RenameLabels[from]
		err = cmp.Or(err, validLabelKey("renameLabels", from), validLabelKey("renameLabels."+from, to),
			errorIf(taken[to], fmt.Sprintf("renameLabels.%s: another label is renamed to %q too", from, to)))
		taken[to] = true
	}
	for _, key := range slices.Sorted(maps.Keys(r.SetLabels)) {
		err = cmp.Or(err, validLabelKey("setLabels", key), valid("setLabels."+key, r.SetLabels[key], "label value", validation.IsValidLabelValue))
	}
	return err
}

func (r resource) checkDropFields() error {
	for n, path := range r.DropFields {
		switch steps := strings.Split(path, "."); {
		case slices.Contains(steps, "") || strings.ContainsAny(path, "[]*$/, "):
			return fmt.Errorf("dropFields[%d]: %q is not of the form spec.ports.nodePort", n, path)
		case slices.Contains([]string{"apiVersion", "kind", "metadata"}, steps[0]):
			return fmt.Errorf("dropFields[%d]: nothing can be dropped from %s", n, steps[0])
		}
	}
	return nil
}

func validLabelKey(field, key string) error {
	return cmp.Or(
		valid(field, key, "label key", validation.IsQualifiedName),
		errorIf(key == broker.ClusterIDLabelKey || key == broker.OrigNamespaceLabelKey, fmt.Sprintf("%s: %s is the syncer's own label", field, key)),
	)
}

func validNamespace(field, name string) error {
	return valid(field, name, "namespace's name", validation.IsDNS1123Label)
}

func valid(field, value, what string, validate func(string) []string) error {
	if problems := validate(value); len(problems) > 0 {
		return fmt.Errorf("%s: %q is not a %s: %s", field, value, what, problems[0])
	}
	return nil
}

func required(field, value string) error { return errorIf(value == "", field+": it is required") }

func errorIf(invalid bool, message string) error {
	if invalid {
		return errors.New(message)
	}
	return nil
}

func in(field string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", field, err)
}

func inResource(n int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("resources[%d].%w", n, err)
}
