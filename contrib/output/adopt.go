package output

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	k8ssets "k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/skein/skein/internal/content"
)

// skv2ClusterLabel is what skv2 has in place of ClusterLabel.
const skv2ClusterLabel = "cluster.multicluster.solo.io"

func (s *shelf) writtenBySKV2(obj metav1.Object) bool {
	cluster, ok := obj.GetLabels()[skv2ClusterLabel]
	return ok && cluster == s.cluster
}

// applyOver applies manifest over existing, which may be nil, and returns the server's copy afterwards.
func (s *shelf) applyOver(ctx context.Context, manifest *unstructured.Unstructured, existing client.Object) (*unstructured.Unstructured, error) {
	if existing == nil {
		return s.apply(ctx, manifest)
	}
	if s.writtenBySKV2(existing) {
		if _, err := s.takeOver(ctx, manifest, skv2Managers); err != nil {
			return nil, err
		}
	}
	stored, err := s.apply(ctx, manifest)
	if err != nil && s.repair(ctx, manifest, existing, err) {
		stored, err = s.apply(ctx, manifest)
	}
	if err != nil || !s.writtenBySKV2(stored) {
		return stored, err
	}
	// An object with no managed fields gets them at its first apply, and only then can they be taken over.
	if taken, err := s.takeOver(ctx, manifest, skv2Managers); err != nil || !taken {
		return stored, err
	}
	return s.apply(ctx, manifest)
}

// skv2Managers returns whoever wrote skv2's label. That manager is named after the user's program, so the label is the only way to find it.
func skv2Managers(entries []metav1.ManagedFieldsEntry) (managers []string) {
	label := fieldpath.NewSet(fieldpath.MakePathOrDie("metadata", "labels", skv2ClusterLabel))
	for _, entry := range csaupgrade.FindFieldsOwners(entries, metav1.ManagedFieldsOperationUpdate, label) {
		managers = append(managers, entry.Manager)
	}
	return managers
}

// takeOver makes the fields that some managers have updated count as applied, so that they go when they are left out.
func (s *shelf) takeOver(ctx context.Context, like *unstructured.Unstructured, from func([]metav1.ManagedFieldsEntry) []string) (taken bool, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := content.Live(ctx, s.client, like)
		if err != nil {
			return err
		}
		patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, k8ssets.New(from(live.GetManagedFields())...), s.opts.FieldManager)
		if taken = patch != nil; err != nil || !taken {
			return err
		}
		return s.client.Patch(ctx, live, client.RawPatch(types.JSONPatchType, patch))
	})
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("taking over its fields: %w", err)
	}
	return taken, nil
}
