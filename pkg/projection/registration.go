package projection

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/projection/v1alpha1"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/logging"
)

const (
	managedByLabel = "app.kubernetes.io/managed-by"
	// servedAnnotation is a digest of what is served. Changing it makes the aggregator fetch discovery and OpenAPI at once, not after a
	// minute.
	servedAnnotation = "skein.dev/served"
)

// The reasons of the condition Registered.
const (
	reasonRouted        = "Routed"
	reasonPending       = "Pending"
	reasonNotRouted     = "NotRouted"
	reasonAlreadyServed = "GroupAlreadyServed"
)

// registerAll queues a check of every APIService that is wanted or belongs to this server. The empty key means all.
func (c *Controller) registerAll() { c.registrations.Add(schema.GroupVersion{}) }

// registration is the state of a group version's APIService.
type registration struct {
	// condition has no type until the APIService has been read.
	condition metav1.Condition
	// announced is the last servedAnnotation that this process wrote. Another replica's value is not overwritten, or the two would never stop.
	announced string
	// done means that this process has brought the APIService up to date once, or has been refused.
	done bool
}

// desiredAPIService is what the projections of a group version need.
type desiredAPIService struct {
	projections []id
	// served is the value for servedAnnotation, or empty if none of the projections is served.
	served string
	owners []metav1.OwnerReference
	// certain is false while an unreadable file may have a projection of the group version.
	certain bool
}

func (c *Controller) apiServices() dynamic.ResourceInterface {
	return c.opts.Client.Resource(apiregistrationv1.SchemeGroupVersion.WithResource("apiservices"))
}

func (c *Controller) register(ctx context.Context, version schema.GroupVersion) workqueue.Outcome {
	c.mu.Lock()
	initialized := c.initialized
	c.mu.Unlock()
	if !c.opts.APIService.Enabled || !initialized {
		return workqueue.Outcome{}
	}
	working, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	var err error
	var condition metav1.Condition
	if version.Empty() {
		err = c.findRegistrations(working)
	} else {
		condition, err = c.keepRegistered(working, version)
	}
	if err != nil && ctx.Err() == nil {
		logging.From(ctx).Warn("Cannot keep an APIService", zap.Stringer("groupVersion", version), zap.Error(err))
	}
	return workqueue.Outcome{Retry: err != nil || c.opts.APIServices == nil && condition.Type != "" && condition.Reason != reasonRouted}
}

func (c *Controller) findRegistrations(ctx context.Context) error {
	c.mu.Lock()
	for _, p := range c.projections {
		for _, declared := range p.declaredResources() {
			c.registrations.Add(declared.GroupVersion())
		}
	}
	c.mu.Unlock()
	ours, err := c.apiServices().List(ctx, metav1.ListOptions{LabelSelector: managedByLabel + "=" + c.opts.APIService.ManagedBy})
	if err != nil {
		return err
	}
	for n := range ours.Items {
		c.registrations.Add(groupVersionOf(&ours.Items[n]))
	}
	return nil
}

func (c *Controller) keepRegistered(ctx context.Context, version schema.GroupVersion) (metav1.Condition, error) {
	wanted, known, err := c.desiredFor(version)
	if err != nil {
		return metav1.Condition{}, err
	}
	found, err := get[apiregistrationv1.APIService](ctx, c.apiServices(), version.Version+"."+version.Group)
	if len(wanted.projections) == 0 {
		if found != nil && wanted.certain && c.isLabelled(found) && c.isRoutedHere(found) {
			err = c.apiServices().Delete(ctx, found.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &found.UID, ResourceVersion: &found.ResourceVersion}})
		}
		return metav1.Condition{}, client.IgnoreNotFound(err)
	}
	if err == nil && (found == nil && wanted.served != "" || found != nil && c.isLabelled(found)) {
		found, err = c.updateAPIService(ctx, version, found, wanted, known)
	}
	condition := c.conditionOf(found, err)

	c.mu.Lock()
	defer c.mu.Unlock()
	known.done = known.done || err == nil || condition.Status == metav1.ConditionFalse
	if known.condition != condition && (err == nil || known.condition.Type == "" || condition.Status == metav1.ConditionFalse) {
		known.condition = condition
		for _, each := range wanted.projections {
			c.reports.Add(each)
		}
	}
	return condition, err
}

func (c *Controller) desiredFor(version schema.GroupVersion) (wanted desiredAPIService, known *registration, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var digest uint64
	for _, p := range c.projections {
		if !slices.ContainsFunc(p.declaredResources(), func(declared schema.GroupVersionResource) bool { return declared.GroupVersion() == version }) {
			continue
		}
		wanted.projections = append(wanted.projections, p.id)
		wanted.owners = append(wanted.owners, metav1.OwnerReference{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: projectionKind, Name: p.name, UID: p.of.UID})
		if p.routed.GroupVersion() == version {
			published, err := json.Marshal([]any{p.serving.endpoint.Discovery(), p.serving.plan.CRD()})
			if err != nil {
				return wanted, nil, err
			}
			digest += xxhash.Sum64(published)
			wanted.served = strconv.FormatUint(digest, 16)
		}
	}
	slices.SortFunc(wanted.owners, func(a, b metav1.OwnerReference) int { return cmp.Compare(a.Name, b.Name) })
	if slices.ContainsFunc(wanted.projections, func(each id) bool { return each.static }) {
		wanted.owners = nil // The garbage collector must not delete an APIService that a file needs.
	}
	wanted.certain = len(c.fileErrors) == 0
	if len(wanted.projections) == 0 {
		delete(c.registered, version)
	} else if c.registered[version] == nil {
		c.registered[version] = &registration{}
	}
	return wanted, c.registered[version], nil
}

func (c *Controller) isLabelled(found *apiregistrationv1.APIService) bool {
	return found.Labels[managedByLabel] == c.opts.APIService.ManagedBy
}

func (c *Controller) isRoutedHere(found *apiregistrationv1.APIService) bool {
	service, o := found.Spec.Service, c.opts.APIService
	return service != nil && service.Name == o.ServiceName && service.Namespace == o.ServiceNamespace
}

// updateAPIService makes the APIService match wanted, and creates it if found is nil.
func (c *Controller) updateAPIService(ctx context.Context, version schema.GroupVersion, found *apiregistrationv1.APIService, wanted desiredAPIService, known *registration) (*apiregistrationv1.APIService, error) {
	o := c.opts.APIService
	desired := cmp.Or(found.DeepCopy(), &apiregistrationv1.APIService{})
	desired.SetGroupVersionKind(apiregistrationv1.SchemeGroupVersion.WithKind("APIService"))
	desired.Name, desired.OwnerReferences = version.Version+"."+version.Group, wanted.owners
	metav1.SetMetaDataLabel(&desired.ObjectMeta, managedByLabel, o.ManagedBy)
	if found == nil || known.announced != wanted.served {
		metav1.SetMetaDataAnnotation(&desired.ObjectMeta, servedAnnotation, wanted.served)
	}
	bundle, err := o.bundleFor(desired.Spec.CABundle)
	if err != nil {
		return nil, err
	}
	desired.Spec = apiregistrationv1.APIServiceSpec{
		Group: version.Group, Version: version.Version, GroupPriorityMinimum: o.GroupPriorityMinimum, VersionPriority: o.VersionPriority,
		Service:  &apiregistrationv1.ServiceReference{Namespace: o.ServiceNamespace, Name: o.ServiceName, Port: &o.Port},
		CABundle: bundle, InsecureSkipTLSVerify: len(bundle) == 0,
	}
	if !equality.Semantic.DeepEqual(desired, found) {
		if err := save(ctx, c.apiServices(), desired); err != nil {
			return nil, err
		}
	}
	known.announced = wanted.served
	return desired, nil
}
