package plan

import (
	"context"
	"errors"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/app/policy/kinds"
	"github.com/skein/skein/internal/kube/content"
)

// readSettings reads what the hub's controller depends on besides policies and templates:
// the CRDs of custom kinds, and whether the hub runs workloads itself.
func (h *hubReader) readSettings(ctx context.Context) (err error) {
	read := func(kind schema.GroupVersionKind, namespace string, visit func(*unstructured.Unstructured)) {
		failure := h.each(ctx, kind, namespace, func(obj *unstructured.Unstructured) error {
			visit(obj)
			return nil
		})
		if apierrors.IsForbidden(failure) {
			h.warnings.add(kind.Kind, "it may not be listed, so the plan may differ from what the hub does")
		} else {
			err = errors.Join(err, failure)
		}
	}
	custom, batch, withPods := false, false, sets.New[string]()
	for id, obj := range h.templates {
		if custom, batch = custom || kinds.Custom(id.GroupKind), batch || kinds.IsBatch(id.GroupKind); kinds.RunsPods(obj) {
			withPods.Insert(id.Namespace)
		}
	}
	if custom {
		read(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"), metav1.NamespaceAll, func(crd *unstructured.Unstructured) {
			h.state.SetCRD(crd)
			h.before.SetCRD(crd)
		})
	}
	runsJobs, podsForbidden, labels := false, sets.New[string](), map[string]string{}
	if batch {
		probed := false
		read(batchv1.SchemeGroupVersion.WithKind("Job"), h.opts.ClusterNamespace, func(job *unstructured.Unstructured) {
			if job.GetName() == engine.ProbeJob {
				probed, runsJobs = true, content.Map(job.Object, "status")["conditions"] != nil
			}
		})
		if !probed {
			h.warnings.add("the hub", "skein hub has yet to find out whether it runs Jobs itself; if it does, Jobs and CronJobs are not sent on")
		}
	}
	if runsJobs {
		read(engine.QuotaKind, metav1.NamespaceAll, func(quota *unstructured.Unstructured) {
			if kinds.ForbidsPods(quota) {
				podsForbidden.Insert(quota.GetNamespace())
			}
		})
	}
	if len(withPods) > 0 {
		read(corev1.SchemeGroupVersion.WithKind("Namespace"), metav1.NamespaceAll, func(namespace *unstructured.Unstructured) {
			labels[namespace.GetName()] = namespace.GetLabels()[placement.TemplatesLabel]
		})
	}
	for namespace := range withPods {
		h.state.SetHub(namespace, engine.Hub{Label: labels[namespace], RunsJobs: runsJobs && !podsForbidden.Has(namespace)})
	}
	return err
}
