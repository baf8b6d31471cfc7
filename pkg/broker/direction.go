package broker

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/kind"
	"github.com/skein/skein/pkg/broker/internal/endpoint"
	"github.com/skein/skein/pkg/broker/internal/wire"
)

// direction is the export or the import half of a ResourceConfig, validated and with its defaults filled in.
type direction struct {
	up        bool
	config    int // the index in ResourceConfigs
	clusterID string

	sourceType runtime.Object
	from       endpoint.Scope
	to         *endpoint.Endpoint
	// toKinds are those that a copy may have. The first is the expected one.
	toKinds []schema.GroupVersionKind
	// toNamespace is empty if the transform chooses.
	toNamespace string

	transform     TransformFunc
	onSuccess     OnSuccessfulSyncFunc
	equivalent    ResourceEquivalenceFunc
	shouldProcess ShouldProcessFunc
	awaited       bool
	resync        time.Duration
}

// directions validates c as far as that needs no server, and returns the enabled directions. Its error names every field that is wrong.
func (c *SyncerConfig) directions(local, broker *endpoint.Endpoint) ([]direction, error) {
	errs := []error{
		checkText("LocalClusterID", c.LocalClusterID, "label value", validation.IsValidLabelValue),
		checkText("Name", c.Name, "label value", validation.IsValidLabelValue),
		checkNamespace("LocalNamespace", c.LocalNamespace), checkNamespace("BrokerNamespace", c.BrokerNamespace),
		checkPeriod("GracePeriod", c.GracePeriod), checkPeriod("WatchTimeout", c.WatchTimeout),
	}
	if c.BrokerNamespace == "" {
		errs = append(errs, fmt.Errorf("BrokerNamespace is empty, and so is $%s", namespaceVariable))
	}
	if c.Workers < 0 {
		errs = append(errs, fmt.Errorf("Workers is %d: it cannot be negative", c.Workers)) //nolint:staticcheck // A field's name.
	}
	if len(c.ResourceConfigs) == 0 {
		errs = append(errs, errors.New("ResourceConfigs is empty: there is nothing to sync"))
	}
	var directions []direction
	for n, r := range c.ResourceConfigs {
		up, down, fieldErrs := c.directionsOf(r, local, broker)
		up.config, down.config = n, n
		for _, fieldErr := range fieldErrs {
			if fieldErr != nil {
				errs = append(errs, fmt.Errorf("ResourceConfigs[%d].%w", n, fieldErr))
			}
		}
		if !r.DisableExport {
			directions = append(directions, up)
		}
		if !r.DisableImport {
			directions = append(directions, down)
		}
	}
	return directions, errors.Join(errs...)
}

func (c *SyncerConfig) directionsOf(r ResourceConfig, local, broker *endpoint.Endpoint) (up, down direction, fieldErrs []error) {
	localKind, localErr := kindOf(r.LocalResourceType, c.Scheme)
	brokerKind, brokerErr := kindOf(r.BrokerResourceType, c.Scheme)
	fieldErrs = append(fieldErrs,
		inField("LocalResourceType", localErr), inField("BrokerResourceType", brokerErr),
		checkNamespace("LocalSourceNamespace", r.LocalSourceNamespace),
		checkSelector("LocalSourceLabelSelector", &r.LocalSourceLabelSelector, parseLabels),
		checkSelector("LocalSourceFieldSelector", &r.LocalSourceFieldSelector, fields.ParseSelector),
		checkSelector("BrokerSourceLabelSelector", r.BrokerSourceLabelSelector, parseLabels),
		checkSelector("BrokerSourceFieldSelector", r.BrokerSourceFieldSelector, fields.ParseSelector),
		checkPeriod("LocalResyncPeriod", r.LocalResyncPeriod), checkPeriod("BrokerResyncPeriod", r.BrokerResyncPeriod),
	)
	if r.DisableExport && r.DisableImport {
		fieldErrs = append(fieldErrs, errors.New("DisableExport and DisableImport are both set: there is nothing to sync"))
	}

	up = direction{
		up: true, clusterID: c.LocalClusterID, sourceType: r.LocalResourceType,
		from: endpoint.Scope{
			Endpoint: local, GVK: localKind, Namespace: r.LocalSourceNamespace,
			Selectors: endpoint.Selectors{Labels: r.LocalSourceLabelSelector, Fields: r.LocalSourceFieldSelector},
		},
		to: broker, toKinds: []schema.GroupVersionKind{localKind}, toNamespace: c.BrokerNamespace,
		transform:  either(&fieldErrs, "LocalTransform and TransformLocalToBroker", r.LocalTransform, r.TransformLocalToBroker),
		onSuccess:  either(&fieldErrs, "LocalOnSuccessfulSync and OnSuccessfulSyncToBroker", r.LocalOnSuccessfulSync, r.OnSuccessfulSyncToBroker),
		equivalent: r.LocalResourcesEquivalent, shouldProcess: r.LocalShouldProcess,
		awaited: ptr.Deref(r.LocalWaitForCacheSync, true), resync: r.LocalResyncPeriod,
	}
	if up.transform != nil {
		up.toKinds = []schema.GroupVersionKind{brokerKind}
	}

	down = direction{
		clusterID: c.LocalClusterID, sourceType: r.BrokerResourceType,
		from: endpoint.Scope{Endpoint: broker, GVK: brokerKind, Namespace: c.BrokerNamespace, Selectors: endpoint.Selectors{
			Labels: ptr.Deref(r.BrokerSourceLabelSelector, r.LocalSourceLabelSelector),
			Fields: ptr.Deref(r.BrokerSourceFieldSelector, r.LocalSourceFieldSelector),
		}},
		to: local, toKinds: []schema.GroupVersionKind{localKind, brokerKind}, toNamespace: c.LocalNamespace,
		transform:  either(&fieldErrs, "BrokerTransform and TransformBrokerToLocal", r.BrokerTransform, r.TransformBrokerToLocal),
		onSuccess:  either(&fieldErrs, "BrokerOnSuccessfulSync and OnSuccessfulSyncFromBroker", r.BrokerOnSuccessfulSync, r.OnSuccessfulSyncFromBroker),
		equivalent: r.BrokerResourcesEquivalent,
		awaited:    ptr.Deref(r.BrokerWaitForCacheSync, false), resync: r.BrokerResyncPeriod,
	}
	if down.transform == nil {
		down.toKinds, down.toNamespace = down.toKinds[1:], cmp.Or(c.LocalNamespace, c.BrokerNamespace)
	}
	return up, down, fieldErrs
}

// passes reports whether source may be synced. It keeps imports from being exported again, and a member's exports from being imported.
func (l *direction) passes(source *wire.Object) bool {
	switch {
	case l.up: // Without cluster IDs, only its annotation shows that an object was imported.
		return !source.HasOrigin && (l.clusterID != "" || !source.Source.Known())
	case l.clusterID == "":
		return true
	default:
		return source.HasOrigin && source.Origin != l.clusterID
	}
}

// directionLabel is the value of the metrics label "direction".
func (l *direction) directionLabel() string {
	if l.up {
		return "localToRemote"
	}
	return "remoteToLocal"
}

func kindOf(example runtime.Object, scheme *runtime.Scheme) (schema.GroupVersionKind, error) {
	if kind.IsNil(example) {
		return schema.GroupVersionKind{}, errors.New("it is nil")
	}
	if untyped, ok := example.(*unstructured.Unstructured); ok && (untyped.GetKind() == "" || untyped.GroupVersionKind().Version == "") {
		return schema.GroupVersionKind{}, errors.New("an Unstructured needs its apiVersion and kind")
	}
	obj, ok := example.(client.Object)
	if !ok {
		return schema.GroupVersionKind{}, fmt.Errorf("a %T has no Kubernetes metadata", example)
	}
	k, err := kind.Of(obj, scheme)
	return k.GVK, err
}

func kindName(gvk schema.GroupVersionKind) string { return kind.Kind{GVK: gvk}.String() }

func either[F TransformFunc | OnSuccessfulSyncFunc](fieldErrs *[]error, names string, older, newer F) F {
	if older == nil {
		return newer
	}
	if newer != nil {
		*fieldErrs = append(*fieldErrs, fmt.Errorf("%s are two names of one hook: set only one", names))
	}
	return older
}

func inField(field string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", field, err)
}

func checkText(field, value, what string, check func(string) []string) error {
	if fieldErrs := check(value); value != "" && len(fieldErrs) > 0 {
		return fmt.Errorf("%s: %q is no %s: %s", field, value, what, strings.Join(fieldErrs, "; "))
	}
	return nil
}

func checkNamespace(field, name string) error {
	return checkText(field, name, "namespace's name", validation.IsDNS1123Label)
}

func parseLabels(selector string) (labels.Selector, error) { return labels.Parse(selector) }

func checkSelector[S any](field string, selector *string, parse func(string) (S, error)) error {
	_, err := parse(ptr.Deref(selector, ""))
	return inField(field, err)
}

func checkPeriod(field string, period time.Duration) error {
	if period < 0 {
		return fmt.Errorf("%s is %v: it cannot be negative", field, period)
	}
	return nil
}
