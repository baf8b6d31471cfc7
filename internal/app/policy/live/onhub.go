package live

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/core/workqueue"
	kubestatus "github.com/skein/skein/internal/kube/status"
)

func namespaceID(name string) engine.ID {
	return engine.ID{GroupKind: namespaceKind.GroupKind(), Name: name}
}

// templatesLabel returns "" for a namespace that cannot be read.
func (c *reconciler) templatesLabel(namespace string) string {
	if found := c.watch(namespaceKind).get(namespaceID(namespace)); found != nil {
		return found.GetLabels()[placement.TemplatesLabel]
	}
	return ""
}

// podsBlockedSince returns when the oldest of the quotas was made that keep Pods out of a namespace of the hub, or nil.
func (c *reconciler) podsBlockedSince(namespace string) (since *metav1.Time) {
	for _, quota := range c.watch(engine.QuotaKind).objects[namespace] {
		if created := quota.GetCreationTimestamp(); kinds.ForbidsPods(quota.Unstructured) && (since == nil || created.Before(since)) {
			since = &created
		}
	}
	return since
}

// namespaceChanged is told of each change to a Namespace of the hub, or to one of its ResourceQuotas.
func (c *reconciler) namespaceChanged(namespace string) {
	if !c.started {
		return
	}
	label := c.templatesLabel(namespace)
	if label == placement.TemplatesOnly || c.noPodsQuota(namespace) != nil {
		c.namespaces.Add(client.ObjectKey{Name: namespace})
	}
	rules := hubRules{label: label, podsBlocked: c.podsBlockedSince(namespace) != nil}
	if rules != c.hubRules[namespace] {
		c.enqueueEach(c.inNamespace[namespace])
	}
	if c.hubRules[namespace] = rules; rules == (hubRules{}) {
		delete(c.hubRules, namespace)
	}
}

// hubRules are what decides whether a namespace's workloads get Pods on the hub.
type hubRules struct {
	label       string
	podsBlocked bool
}

func (c *reconciler) noPodsQuota(namespace string) *engine.Template {
	return c.watch(engine.QuotaKind).objects[namespace][kinds.NoPodsQuota]
}

// syncNoPodsQuota is the work on one Namespace. It makes the quota that the label asks for, and removes it when the label is gone or says to run.
func (c *reconciler) syncNoPodsQuota(ctx context.Context, key client.ObjectKey) (workqueue.Outcome, error) {
	var label string
	var namespace, existing *engine.Template
	c.update(func() {
		label, namespace, existing = c.templatesLabel(key.Name), c.watch(namespaceKind).get(namespaceID(key.Name)), c.noPodsQuota(key.Name)
	})
	hub := client.WithFieldOwner(c.hub.GetClient(), engine.FieldManager)
	var err error
	switch {
	case namespace == nil || namespace.GetDeletionTimestamp() != nil:
	case label == placement.TemplatesOnly && existing == nil:
		err = client.IgnoreAlreadyExists(createNoPodsQuota(ctx, hub, key.Name))
	case (label == "" || label == placement.TemplatesRun) && existing != nil:
		err = client.IgnoreNotFound(hub.Delete(ctx, existing.DeepCopy(), client.Preconditions{UID: new(existing.GetUID())}))
	}
	if err != nil {
		err = fmt.Errorf("the hub: the ResourceQuota %s/%s, which follows the label %s: %w", key.Name, kinds.NoPodsQuota, placement.TemplatesLabel, err)
		c.event(namespace.Unstructured, nil, "QuotaFailed", err.Error())
	}
	return workqueue.Outcome{}, err
}

func createNoPodsQuota(ctx context.Context, hub client.Client, namespace string) error {
	none := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: kinds.NoPodsQuota}, Spec: corev1.ResourceQuotaSpec{Hard: none}}
	if err := hub.Create(ctx, quota); err != nil {
		return err
	}
	// Admission goes by the status, which the hub's quota controller would write only later.
	inForce := quota.DeepCopy()
	inForce.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
	_, err := kubestatus.ByUpdate(hub).Write(ctx, quota, inForce)
	return ignoreConflict(err)
}

// checkHub finds out, for a Job or a CronJob, whether the hub runs it.
func (p *pass) checkHub(ctx context.Context) (err error) {
	if !kinds.IsBatch(p.id.GroupKind) {
		return nil
	}
	var needed, podsBlocked, blockedLate bool
	var firstCheck time.Time
	p.update(func() {
		template, _ := p.templateOf(p.record)
		if needed = template != nil && p.templatesLabel(p.id.Namespace) != placement.TemplatesRun && kinds.Finished(template.Unstructured) == ""; !needed {
			return
		}
		if p.record.checkedUID != template.GetUID() {
			p.record.checkedUID, p.record.firstCheck = template.GetUID(), p.now
		}
		since, created := p.podsBlockedSince(p.id.Namespace), template.GetCreationTimestamp()
		firstCheck, podsBlocked, blockedLate = p.record.firstCheck, since != nil, since != nil && !since.Before(&created)
	})
	answered := false
	if needed && !podsBlocked {
		if p.onHub, answered, err = p.probe.ask(ctx); err != nil {
			return err
		}
	}
	// Only the Job's own status can then tell, once the hub has had the time to write it.
	if p.id.Kind == "Job" && (blockedLate || needed && !podsBlocked && !answered) {
		p.onHub.KnownAt = firstCheck.Add(controllerDelay)
	}
	return nil
}
