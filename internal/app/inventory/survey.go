package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	podresources "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/pkg/multicluster"
)

// survey is a cluster's version, served kinds and capacity at one time. What could not be read is empty.
type survey struct {
	version    string
	served     []v1alpha1.APIEnablement
	unanswered sets.Set[string] // API versions whose discovery failed
	nodes      *v1alpha1.NodeSummary
	resources  *v1alpha1.ResourceSummary
	err        error
}

func takeSurvey(ctx context.Context, mgr manager.Manager) *survey {
	s := &survey{unanswered: sets.New[string]()}
	s.err = errors.Join(s.readAPI(ctx, mgr), s.readCapacity(ctx, mgr.GetAPIReader()))
	return s
}

// needsRetry reports whether the survey failed in a way that may soon pass. Missing permissions and a broken aggregated API
// tend to last, so they wait for the next interval.
func (s *survey) needsRetry() bool {
	return (s.version == "" || len(s.served) == 0 || s.resources == nil) && !apierrors.IsForbidden(s.err)
}

func (s *survey) readAPI(ctx context.Context, mgr manager.Manager) error {
	server, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	version, err := server.ServerVersionWithContext(ctx)
	if err != nil {
		return fmt.Errorf("reading the version: %w", err)
	}
	s.version = version.GitVersion

	_, lists, err := server.ServerGroupsAndResourcesWithContext(ctx)
	failed, _ := discovery.GroupDiscoveryFailedErrorGroups(err)
	for groupVersion := range failed {
		s.unanswered.Insert(groupVersion.String())
	}
	for _, list := range lists {
		enablement := v1alpha1.APIEnablement{GroupVersion: list.GroupVersion}
		for _, r := range list.APIResources {
			if !strings.Contains(r.Name, "/") {
				enablement.Resources = append(enablement.Resources, v1alpha1.APIResource{Name: r.Name, Kind: r.Kind})
			}
		}
		slices.SortFunc(enablement.Resources, func(a, b v1alpha1.APIResource) int { return cmp.Compare(a.Name, b.Name) })
		if !s.unanswered.Has(list.GroupVersion) {
			s.served = append(s.served, enablement)
		}
	}
	if err != nil {
		return fmt.Errorf("reading the served kinds: %w", err)
	}
	return nil
}

func (s *survey) readCapacity(ctx context.Context, live client.Reader) error {
	nodes := &v1alpha1.NodeSummary{}
	sum := &v1alpha1.ResourceSummary{Allocatable: corev1.ResourceList{}, Allocated: corev1.ResourceList{}, Allocating: corev1.ResourceList{}}
	err := content.EachListed(ctx, live, &corev1.NodeList{}, func(node *corev1.Node) error {
		nodes.TotalNum++
		if slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}) {
			nodes.ReadyNum++
		}
		add(sum.Allocatable, node.Status.Allocatable)
		return nil
	})
	if err != nil {
		return fmt.Errorf("reading the nodes: %w", err)
	}
	s.nodes = nodes

	unfinished := fields.AndSelectors(
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodSucceeded)),
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodFailed)),
	)
	err = content.EachListed(ctx, live, &corev1.PodList{}, func(pod *corev1.Pod) error {
		total := sum.Allocated
		if pod.Spec.NodeName == "" {
			total = sum.Allocating
		}
		add(total, podresources.PodRequests(pod, podresources.PodResourcesOptions{}))
		add(total, corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(1, resource.DecimalSI)})
		return nil
	}, client.MatchingFieldsSelector{Selector: unfinished})
	if err != nil {
		return fmt.Errorf("reading the Pods: %w", err)
	}
	s.resources = sum
	return nil
}

func add(total, more corev1.ResourceList) {
	for name, quantity := range more {
		sum := total[name]
		sum.Add(quantity)
		total[name] = sum
	}
}

// applyTo copies what the survey found into the status, and leaves the rest as it was.
func (s *survey) applyTo(record *v1alpha1.KubernetesCluster) {
	if s == nil {
		return
	}
	status := &record.Status
	status.KubernetesVersion = cmp.Or(s.version, status.KubernetesVersion)
	status.NodeSummary = cmp.Or(s.nodes, status.NodeSummary)
	status.ResourceSummary = cmp.Or(s.resources, status.ResourceSummary)
	if len(s.served) > 0 {
		remembered := slices.DeleteFunc(status.APIEnablements, func(e v1alpha1.APIEnablement) bool { return !s.unanswered.Has(e.GroupVersion) })
		status.APIEnablements = slices.Concat(s.served, remembered)
		slices.SortFunc(status.APIEnablements, func(a, b v1alpha1.APIEnablement) int { return cmp.Compare(a.GroupVersion, b.GroupVersion) })
	}
	// Copy the status, since the response to a write is decoded into it and must not change the stored survey.
	*status = *status.DeepCopy()

	switch {
	case s.err == nil:
		setCondition(record, v1alpha1.ConditionSurveyed, metav1.ConditionTrue, "Complete", "")
	case apierrors.IsForbidden(s.err):
		setCondition(record, v1alpha1.ConditionSurveyed, metav1.ConditionFalse, multicluster.ReasonForbidden, s.err.Error())
	default:
		setCondition(record, v1alpha1.ConditionSurveyed, metav1.ConditionFalse, "Failed", s.err.Error())
	}
}
