package output

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/csaupgrade"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/skein/skein/internal/kube/apply"
)

// skv2ClusterLabel is what skv2 has in place of ClusterLabel.
const skv2ClusterLabel = "cluster.multicluster.solo.io"

func (s *kindPass) writtenBySKV2(obj metav1.Object) bool {
	cluster, ok := obj.GetLabels()[skv2ClusterLabel]
	return ok && cluster == s.cluster
}

// applyOver applies manifest over existing, which may be nil, and returns the server's copy afterwards.
// The error is a conflict if the name has come to stand for another object.
func (s *kindPass) applyOver(ctx context.Context, manifest *unstructured.Unstructured, existing client.Object) (*unstructured.Unstructured, error) {
	if existing == nil {
		return s.applier().Apply(ctx, manifest, apply.Absent())
	}
	if s.writtenBySKV2(existing) {
		if _, err := s.applier().Adopt(ctx, existing, skv2Managers); err != nil {
			return nil, fmt.Errorf("taking over its fields: %w", err)
		}
	}
	send := func() (*unstructured.Unstructured, error) {
		return s.applier().Apply(ctx, manifest, apply.SameUID(existing))
	}
	stored, err := send()
	if err != nil && s.repair(ctx, manifest, existing, err) {
		stored, err = send()
	}
	if err != nil || !s.writtenBySKV2(stored) {
		return stored, err
	}
	// An object with no managed fields gets them at its first apply, and only then can they be taken over.
	switch adopted, err := s.applier().Adopt(ctx, existing, skv2Managers); {
	case err != nil:
		return nil, fmt.Errorf("taking over its fields: %w", err)
	case adopted:
		return send()
	default:
		return stored, nil
	}
}

func (s *kindPass) applier() apply.Applier {
	return apply.Applier{Client: s.client, FieldManager: s.opts.FieldManager}
}

// skv2Managers returns whoever wrote skv2's label. That manager is named after the user's program, so the label is the only way to find it.
func skv2Managers(entries []metav1.ManagedFieldsEntry) (managers []string) {
	label := fieldpath.NewSet(fieldpath.MakePathOrDie("metadata", "labels", skv2ClusterLabel))
	for _, entry := range csaupgrade.FindFieldsOwners(entries, metav1.ManagedFieldsOperationUpdate, label) {
		managers = append(managers, entry.Manager)
	}
	return managers
}
