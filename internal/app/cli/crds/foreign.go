package crds

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"

	search "github.com/skein/skein/api/search/v1alpha1"
)

// category is what tells skein's CRDs from Karmada's of the same names.
const category = "skein"

const replaceCommand = "skein crds | kubectl apply --server-side --force-conflicts -f -"

// CheckOwn fails if the hub serves a kind of the groups by Karmada's definition, which has no room for skein's status. It needs no permission.
func CheckOwn(ctx context.Context, hub *discovery.DiscoveryClient, groups ...string) error {
	var problems []error
	for _, group := range groups {
		all, err := Of(group)
		if err != nil {
			return err
		}
		foreign, err := servedByOthers(ctx, hub, all)
		switch {
		// Karmada has no CRD for this group. karmada-search serves it, and may have been stopped.
		case group == search.SchemeGroupVersion.Group && (len(foreign) > 0 || apierrors.IsServiceUnavailable(err)):
			problems = append(problems, fmt.Errorf("the hub leaves %s to karmada-search, which cannot keep skein's status; save its ResourceRegistries, "+
				"and then an administrator can run: kubectl delete --ignore-not-found apiservice %s.%[1]s; %[3]s", group, search.SchemeGroupVersion.Version, replaceCommand))
		case err != nil:
			return fmt.Errorf("asking the hub for the kinds of %s: %w", group, err)
		case len(foreign) > 0:
			problems = append(problems, fmt.Errorf("the hub has Karmada's CRDs for %s, which cannot keep skein's status; "+
				"with Karmada stopped, an administrator can replace them, which keeps their objects: %s", strings.Join(foreign, ", "), replaceCommand))
		}
	}
	return errors.Join(problems...)
}

// servedByOthers takes the CRDs of one group.
func servedByOthers(ctx context.Context, hub *discovery.DiscoveryClient, own []*apiextensionsv1.CustomResourceDefinition) (plurals []string, err error) {
	served, err := hub.ServerResourcesForGroupVersionWithContext(ctx, own[0].Spec.Group+"/"+own[0].Spec.Versions[0].Name)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, crd := range own {
		plural := crd.Spec.Names.Plural
		if slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == plural && !slices.Contains(r.Categories, category) }) {
			plurals = append(plurals, plural)
		}
	}
	return plurals, nil
}
