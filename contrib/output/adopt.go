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
	if existing == nil || !s.writtenBySKV2(existing) {
		return s.apply(ctx, manifest)
	}
	// This comes first: old and new fields together may not be valid, as with two ports of one name.
	if _, err := s.adopt(ctx, manifest); err != nil {
		return nil, err
	}
	stored, err := s.apply(ctx, manifest)
	if err != nil || !s.writtenBySKV2(stored) {
		return stored, err
	}
	// An object with no managed fields gets them at its first apply, and only then can they be taken over.
	if adopted, err := s.adopt(ctx, manifest); err != nil || !adopted {
		return stored, err
	}
	return s.apply(ctx, manifest)
}

// adopt takes over the fields of whoever wrote skv2's label. That manager is named after the user's program, so the label is the only way to find it.
func (s *shelf) adopt(ctx context.Context, like *unstructured.Unstructured) (adopted bool, err error) {
	label := fieldpath.NewSet(fieldpath.MakePathOrDie("metadata", "labels", skv2ClusterLabel))
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := content.Live(ctx, s.client, like)
		if err != nil {
			return err
		}
		managers := k8ssets.New[string]()
		for _, entry := range csaupgrade.FindFieldsOwners(live.GetManagedFields(), metav1.ManagedFieldsOperationUpdate, label) {
			managers.Insert(entry.Manager)
		}
		patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, managers, s.opts.FieldManager)
		if adopted = patch != nil; err != nil || !adopted {
			return err
		}
		return s.client.Patch(ctx, live, client.RawPatch(types.JSONPatchType, patch))
	})
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("taking over skv2's fields: %w", err)
	}
	return adopted, nil
}
