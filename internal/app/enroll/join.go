package enroll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/internal/app/crds"
	"github.com/skein/skein/pkg/kubeconfig"
)

// Joining describes a cluster to join.
type Joining struct {
	Name  string
	Admin Admin
	// Server is the address at which the hub reaches the member, if it is not the administrator's.
	Server string
	// AccountNamespace defaults to the one of an earlier join, or else DefaultAccountNamespace.
	AccountNamespace string

	ClusterRoles []string
	// Roles are bound in their namespaces. Where no Role has the name, a ClusterRole may.
	Roles []types.NamespacedName

	// Labels, and what is set in Spec, go onto the KubernetesCluster. The rest of it stays as it is.
	Labels map[string]string
	Spec   v1alpha1.KubernetesClusterSpec
}

// Join makes a ServiceAccount on the member and stores its token on the hub. Run again, it
// keeps the token if that is still good, and changes the account's roles to the given ones.
func (h Hub) Join(ctx context.Context, j Joining) error {
	if err := h.join(ctx, j); err != nil {
		return fmt.Errorf("joining cluster %q: %w", j.Name, err)
	}
	return nil
}

func (h Hub) join(ctx context.Context, j Joining) error {
	if err := errors.Join(kubeconfig.ValidateName(j.Name), metavalidation.ValidateLabels(j.Labels, field.NewPath("--label")).ToAggregate()); err != nil {
		return err
	}
	m, err := reach(ctx, j.Admin.Config)
	if err != nil {
		return err
	}
	secret, stored, err := h.earlierJoin(ctx, j.Name)
	if err != nil {
		return err
	}
	a := account{member: m, cluster: j.Name, say: h.Say}
	earlierNamespace := secret.Annotations[accountNamespaceAnnotation]
	if a.namespace = cmp.Or(j.AccountNamespace, earlierNamespace, DefaultAccountNamespace); a.namespace != cmp.Or(earlierNamespace, a.namespace) {
		return fmt.Errorf("its account is in namespace %s; to move it, run skein cluster leave first", earlierNamespace)
	}
	// The Secret is drafted before anything is written, so that what it refuses leaves no trace.
	draft, err := h.draftSecret(m, j, token{})
	if err != nil {
		return err
	}
	current, err := a.reusableToken(ctx, stored, draft)
	if err != nil {
		return err
	}
	grants, err := a.resolve(ctx, j.ClusterRoles, j.Roles)
	if err != nil {
		return err
	}
	if err := h.prepare(ctx, j); err != nil {
		return err
	}

	owner, err := a.create(ctx)
	if err != nil {
		return err
	}
	if err := a.authorize(ctx, grants); err != nil {
		return err
	}
	if current.value == "" {
		if current, err = a.issueToken(ctx, owner); err != nil {
			return err
		}
	}
	if err := h.store(ctx, secret, a, j, current); err != nil {
		return err
	}
	return h.describe(ctx, h.Client, j)
}

// earlierJoin returns the cluster's Secret, empty if there is none, and what it holds.
func (h Hub) earlierJoin(ctx context.Context, name string) (*corev1.Secret, kubeconfig.Cluster, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: h.Namespace, Name: name}}
	if err := h.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret); err != nil {
		return secret, kubeconfig.Cluster{}, client.IgnoreNotFound(err)
	}
	clusters, err := kubeconfig.Read(secret, kubeconfig.Options{})
	if err == nil && (len(clusters) != 1 || clusters[0].Name != name) {
		err = fmt.Errorf("the hub's Secret %s/%s serves another purpose; choose another name", h.Namespace, name)
	}
	if err != nil {
		return nil, kubeconfig.Cluster{}, err
	}
	return secret, clusters[0], nil
}

// reusableToken returns the stored token if it can stay. It fails if the name stands for another cluster.
func (a account) reusableToken(ctx context.Context, stored kubeconfig.Cluster, draft *corev1.Secret) (token, error) {
	if stored.Config == nil {
		return token{}, nil
	}
	owner, err := a.find(ctx)
	if err != nil {
		return token{}, err
	}
	// A token is shown only to a cluster that has the account, and so has been joined under this name.
	if t := (token{stored.Config.BearerToken, stored.Expires}); owner != nil && a.accepts(ctx, t.value, owner) {
		if t.lasts() {
			return t, nil
		}
		return token{}, nil
	}
	file, err := kubeconfig.Parse(draft.Data["kubeconfig"])
	if err == nil && file.Clusters[a.cluster].Server != stored.Config.Host {
		err = fmt.Errorf("the name belongs to the cluster at %s; run skein cluster leave first, or choose another name", stored.Config.Host)
	}
	return token{}, err
}

// prepare readies the hub, and tries the KubernetesCluster there without writing it.
func (h Hub) prepare(ctx context.Context, j Joining) error {
	if err := ensureNamespace(ctx, h.Client, h.Namespace); err != nil {
		return fmt.Errorf("on the hub: %w", err)
	}
	installed, err := crds.InstallMissing(ctx, h.Client)
	if err != nil {
		return err
	}
	for _, name := range installed {
		h.Say("Installed the CRD %s on the hub.", name)
	}
	return h.describe(ctx, client.NewDryRunClient(h.Client), j)
}

func (h Hub) draftSecret(m member, j Joining, t token) (*corev1.Secret, error) {
	config := m.withToken(t.value)
	config.Host = cmp.Or(j.Server, config.Host)
	file, err := kubeconfig.FromRESTConfig(j.Name, config)
	if err != nil {
		return nil, err
	}
	if server := file.Clusters[j.Name].Server; !strings.HasPrefix(server, "https://") {
		return nil, errors.New("a token is sent over TLS only; pass the member's https address with --server")
	}
	return kubeconfig.ToSecret(kubeconfig.Skein, h.Namespace, j.Name, file)
}

func (h Hub) store(ctx context.Context, secret *corev1.Secret, a account, j Joining, t token) error {
	wanted, err := h.draftSecret(a.member, j, t)
	if err != nil {
		return err
	}
	confinedTo := sets.New[string]()
	if len(j.ClusterRoles) == 0 {
		for _, role := range j.Roles {
			confinedTo.Insert(role.Namespace)
		}
	}
	_, err = controllerutil.CreateOrUpdate(ctx, h.Client, secret, func() error {
		secret.Labels = labels.Merge(secret.Labels, wanted.Labels)
		for key, value := range map[string]string{
			accountNamespaceAnnotation:      a.namespace,
			adminFileAnnotation:             j.Admin.File,
			adminContextAnnotation:          j.Admin.Context,
			kubeconfig.NamespacesAnnotation: strings.Join(sets.List(confinedTo), ","),
		} {
			if metav1.SetMetaDataAnnotation(&secret.ObjectMeta, key, value); value == "" {
				delete(secret.Annotations, key)
			}
		}
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		maps.Copy(secret.Data, wanted.Data)
		return nil
	})
	if err != nil {
		return fmt.Errorf("writing Secret %s/%s on the hub: %w", h.Namespace, j.Name, err)
	}

	stored := fmt.Sprintf("Stored the account's token in Secret %s/%s on the hub.", h.Namespace, j.Name)
	switch until := t.expires.UTC().Format(time.RFC3339); {
	case t.expires.IsZero():
		h.Say("%s It does not expire.", stored)
	case t.lasts():
		h.Say("%s It is valid until %s.", stored, until)
	default:
		h.Say("%s\nWarning: it expires at %s, and the cluster issues no longer one. Join again before then; the cluster turns Degraded ahead of it.", stored, until)
	}
	return nil
}

func (h Hub) describe(ctx context.Context, hub client.Client, j Joining) error {
	// A running hub makes and updates the same record.
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultBackoff, raced, func() error {
		record := &v1alpha1.KubernetesCluster{ObjectMeta: metav1.ObjectMeta{
			Name: j.Name, Annotations: map[string]string{v1alpha1.SecretAnnotation: h.Namespace + "/" + j.Name},
		}}
		_, err := controllerutil.CreateOrUpdate(ctx, hub, record, func() error {
			if source := record.Annotations[v1alpha1.SecretAnnotation]; source != "" && !strings.HasPrefix(source, h.Namespace+"/") {
				return fmt.Errorf("it belongs to Secret %s; choose another name", source)
			}
			if len(j.Labels) > 0 {
				record.Labels = labels.Merge(record.Labels, j.Labels)
			}
			record.Spec.Provider = cmp.Or(j.Spec.Provider, record.Spec.Provider)
			record.Spec.Region = cmp.Or(j.Spec.Region, record.Spec.Region)
			if len(j.Spec.Zones) > 0 {
				record.Spec.Zones = slices.Compact(slices.Sorted(slices.Values(j.Spec.Zones)))
			}
			return nil
		})
		return err
	})
	if err != nil {
		return fmt.Errorf("writing the KubernetesCluster on the hub: %w", err)
	}
	return nil
}
