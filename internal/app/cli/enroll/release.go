package enroll

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/finalizer"
)

// maxPasses bounds the search. A controller that has not yet seen the cluster leave may put a finalizer back once.
const maxPasses = 3

// releaseFinalizers takes the named finalizers off every object, without running their clean-up.
func (m member) releaseFinalizers(ctx context.Context, names []string, say func(format string, args ...any)) error {
	resources, skipped, err := m.listable(ctx)
	if err != nil {
		return err
	}
	var failures *multierror.Error
	total := 0
	for _, r := range resources {
		if !slices.Contains(r.verbs, "patch") {
			continue
		}
		released, err := m.releaseKind(ctx, r, names)
		total += released
		switch {
		case apierrors.IsForbidden(err) && released == 0:
			skipped = append(skipped, r.name)
		case client.IgnoreNotFound(err) != nil:
			failures = multierror.Append(failures, fmt.Errorf("%s: %w", r.name, err))
		}
	}
	say("Released %s; objects changed: %d.", strings.Join(names, ", "), total)
	if len(skipped) > 0 {
		const shown = 5
		say("Warning: %d kinds could not be searched, among them %s. An administrator's --member-kubeconfig reaches more.",
			len(skipped), strings.Join(skipped[:min(shown, len(skipped))], ", "))
	}
	return failures.ErrorOrNil()
}

func (m member) releaseKind(ctx context.Context, r resource, names []string) (int, error) {
	editor := finalizer.Editor{GVK: r.GroupVersionKind, Live: m, Writer: m}
	released := map[client.ObjectKey]bool{}
	for range maxPasses {
		clean := true
		err := content.EachListed(ctx, m, metadataList(r.GroupVersionKind), func(obj *metav1.PartialObjectMetadata) error {
			for _, name := range names {
				if slices.Contains(obj.Finalizers, name) {
					clean, released[client.ObjectKeyFromObject(obj)] = false, true
					if err := editor.Remove(ctx, obj, name); err != nil {
						return fmt.Errorf("%s: %w", client.ObjectKeyFromObject(obj), err)
					}
				}
			}
			return nil
		})
		if err != nil || clean {
			return len(released), err
		}
	}
	return len(released), fmt.Errorf("a finalizer came back %d times; stop the controller that sets it", maxPasses)
}
