package applier

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
)

var (
	// immutableText matches how kube-apiserver, and CRDs by convention, refuse a change to an immutable field. That has no reason of its own.
	immutableText = regexp.MustCompile(`(?i)immutable|(may not|cannot|can't) (change|be changed)|updates to .* are forbidden|self == oldSelf`)
	quotedValue   = regexp.MustCompile(`"(\\.|[^"\\])*"`)
)

// refusedAsImmutable reports whether err is a server's refusal of a change to an immutable field.
func refusedAsImmutable(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || status.ErrStatus.Details == nil {
		return false
	}
	return slices.ContainsFunc(status.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool {
		return (cause.Type == metav1.CauseTypeFieldValueInvalid || cause.Type == metav1.CauseTypeForbidden) &&
			!strings.HasPrefix(cause.Field, "metadata.") && immutableText.MatchString(quotedValue.ReplaceAllString(cause.Message, ""))
	})
}

// needsAnotherClusterIP reports whether a Service becomes headless, stops being so, or changes its first IP family.
// A server does not refuse these as immutable. It keeps a Service headless if the cluster IP is left out, and blames the old
// address for the new family. kube-apiserver 1.34 can also reset the stream when a Service with no selector turns headless.
func needsAnotherClusterIP(manifest, existing *unstructured.Unstructured) bool {
	if manifest.GroupVersionKind() != serviceKind() {
		return false
	}
	wanted, stored := content.Map(manifest.Object, "spec"), content.Map(existing.Object, "spec")
	if stored["clusterIP"] == nil || wanted["type"] == string(corev1.ServiceTypeExternalName) {
		return false
	}
	headless := func(spec content.Fields) bool {
		return spec["clusterIP"] == corev1.ClusterIPNone || first(spec["clusterIPs"]) == corev1.ClusterIPNone
	}
	if headless(wanted) || headless(stored) {
		return headless(wanted) != headless(stored)
	}
	family, oldFamily := first(wanted["ipFamilies"]), first(stored["ipFamilies"])
	return family != "" && oldFamily != "" && family != oldFamily
}

func serviceKind() schema.GroupVersionKind { return corev1.SchemeGroupVersion.WithKind("Service") }

func first(list any) (text string) {
	if items, _ := list.([]any); len(items) > 0 {
		text, _ = items[0].(string)
	}
	return text
}

// recreate deletes existing and creates manifest in its place, unless a dry run shows that the server would refuse that.
func (w Writer) recreate(ctx context.Context, r *Record, req Request, manifest, existing *unstructured.Unstructured, isRepair bool) (Result, error) {
	w.onRequest("create")
	// A server looks at the name last, after admission and validation.
	err := w.Client.Create(ctx, manifest.DeepCopy(), client.DryRunAll, client.FieldOwner(w.FieldManager))
	if client.IgnoreAlreadyExists(err) != nil {
		return Result{Object: existing}, fmt.Errorf("an immutable field has changed, and a dry run of the new object failed: %w", err)
	}
	if _, err := w.Delete(ctx, r, existing); err != nil {
		return Result{Object: existing}, fmt.Errorf("deleting it, since an immutable field has changed: %w", err)
	}
	req.Cached, req.recreate = nil, nil
	return w.applyBody(ctx, r, req, true, isRepair)
}
