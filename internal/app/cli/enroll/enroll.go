// Package enroll joins clusters to a hub and takes them out again.
package enroll

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/internal/app/cli/crds"
	"github.com/skein/skein/internal/core/joined"
	"github.com/skein/skein/internal/core/transport"
)

// The annotations that join puts on the hub's Secret, for leave and the next join. Package joined has those that a watcher reads too.
const (
	accountNamespaceAnnotation = "skein.dev/account-namespace"
	adminServerAnnotation      = "skein.dev/joined-with-server"
)

const (
	// DefaultAccountNamespace is where a member gets its ServiceAccount.
	DefaultAccountNamespace = "skein-system"
	// DefaultClusterNamespace is where the hub keeps cluster Secrets.
	DefaultClusterNamespace = joined.DefaultNamespace

	probeTimeout   = 5 * time.Second
	requestTimeout = 30 * time.Second
)

// Hub is where clusters are joined.
type Hub struct {
	// Client has no cache, and its scheme has skein's kinds and CustomResourceDefinition.
	Client    client.Client
	Namespace string
	// Say prints each step and each warning.
	Say func(format string, args ...any)
}

// Admin is an administrator's access to a member.
type Admin struct {
	Config *rest.Config
	// File and Context say where Config came from, if it came from a file.
	File, Context string
}

// member is access to a member cluster that has answered a probe.
type member struct {
	client.Client
	config *rest.Config
}

// Probe checks that a server answers and accepts config's credentials. Like kubectl, it waits for a login plugin until ctx ends.
func Probe(ctx context.Context, config *rest.Config) error {
	switch err := probe(ctx, config); {
	case errors.Is(err, transport.ErrPlugin):
		return fmt.Errorf("cannot use %s: %w", config.Host, err)
	case errors.Is(err, transport.ErrRefused):
		return fmt.Errorf("cannot use %s: %w; check the kubeconfig's user", config.Host, err)
	case err != nil:
		return fmt.Errorf("cannot use %s: %w; check the address, the CA and the network", config.Host, err)
	}
	return nil
}

func probe(ctx context.Context, config *rest.Config) error {
	session, err := transport.NewPool(ctx, config)
	if err != nil {
		return err
	}
	defer session.Close(nil)
	session.PluginTimeout = math.MaxInt64
	return session.Probe(ctx, probeTimeout)
}

// Prepare gives the hub its namespace, and the CRDs of KubernetesCluster and of the groups, where it lacks them.
func (h Hub) Prepare(ctx context.Context, groups ...string) error {
	if err := ensureNamespace(ctx, h.Client, h.Namespace); err != nil {
		return fmt.Errorf("on the hub: %w", err)
	}
	installed, err := crds.InstallMissing(ctx, h.Client, append(groups, v1alpha1.SchemeGroupVersion.Group)...)
	for _, name := range installed {
		h.Say("Installed the CRD %s on the hub.", name)
	}
	return err
}

func reach(ctx context.Context, config *rest.Config) (member, error) {
	if err := Probe(ctx, config); err != nil {
		return member{}, err
	}
	config = rest.CopyConfig(config)
	config.Timeout, config.QPS, config.WarningHandlerWithContext = requestTimeout, -1, rest.NoWarnings{}
	c, err := client.New(config, client.Options{})
	return member{Client: c, config: config}, err
}

// resource is one kind that a member serves, at its preferred version.
type resource struct {
	schema.GroupVersionKind
	name  string
	verbs metav1.Verbs
}

// listable returns the kinds that can be listed, sorted, and the API groups that did not answer.
func (m member) listable(ctx context.Context) (resources []resource, unanswered []string, err error) {
	server, err := discovery.NewDiscoveryClientForConfig(m.config)
	if err != nil {
		return nil, nil, err
	}
	lists, err := server.ServerPreferredResourcesWithContext(ctx)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, nil, fmt.Errorf("asking which kinds the cluster serves: %w", err)
	}
	for groupVersion := range failed {
		unanswered = append(unanswered, groupVersion.String())
	}
	for _, list := range lists {
		for _, r := range list.APIResources {
			if slices.Contains(r.Verbs, "list") {
				resources = append(resources, resource{schema.FromAPIVersionAndKind(list.GroupVersion, r.Kind), r.Name, r.Verbs})
			}
		}
	}
	slices.SortFunc(resources, func(a, b resource) int { return strings.Compare(a.Group+"/"+a.name, b.Group+"/"+b.name) })
	slices.Sort(unanswered)
	return resources, unanswered, nil
}

func ensureNamespace(ctx context.Context, c client.Client, name string) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	err := c.Get(ctx, client.ObjectKeyFromObject(namespace), namespace)
	switch {
	case apierrors.IsNotFound(err):
		err = client.IgnoreAlreadyExists(c.Create(ctx, namespace))
	case apierrors.IsForbidden(err):
		err = nil // Someone who is confined to the namespace may not be allowed to look at it.
	}
	if err != nil {
		return fmt.Errorf("making namespace %s: %w", name, err)
	}
	return nil
}
