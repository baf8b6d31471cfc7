package enroll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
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

	// Secrets says which of the hub's Secrets may hold the name already.
	Secrets kubeconfig.Options

	ClusterRoles []string
	// Roles are bound in their namespaces. Where no Role has the name, a ClusterRole may.
	Roles []types.NamespacedName
	// ReadOnly drops the roles of an earlier join, which otherwise stay unless others are given.
	ReadOnly bool

	// Labels, and what is set in Spec, go onto the KubernetesCluster. The rest of it stays as it is.
	Labels map[string]string
	Spec   v1alpha1.KubernetesClusterSpec
}

// Join makes a ServiceAccount on the member and stores its token on the hub. Run again, it
// keeps the token if that is still good, and changes the account's roles to the given ones, if any are.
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
	secret, stored, err := h.earlierJoin(ctx, j.Name, j.Secrets)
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
	keepRoles := len(grants) == 0 && !j.ReadOnly && earlierNamespace != ""
	if keepRoles {
		if keepRoles, err = a.hasChosenRoles(ctx); err != nil {
			return err
		}
	}
	if err := h.Prepare(ctx); err != nil {
		return err
	}
	annotations := j.annotations(a.namespace, keepRoles)
	rehearsal := Hub{Client: client.NewDryRunClient(h.Client), Namespace: h.Namespace}
	if err := rehearsal.register(ctx, j, draft, annotations); err != nil {
		return err
	}

	if current, err = a.provision(ctx, grants, keepRoles, current); err == nil {
		draft, err = h.draftSecret(m, j, current)
	}
	if err == nil {
		err = h.register(ctx, j, draft, annotations)
	}
	if err != nil {
		return fmt.Errorf("%w\nServiceAccount %s may remain on the member. Join again, or remove it with skein cluster leave and --member-kubeconfig", err, a.key())
	}
	h.conclude(ctx, m, j, current)
	return nil
}

// provision makes the account, and returns current or else a new token.
func (a account) provision(ctx context.Context, grants []grant, keepRoles bool, current token) (token, error) {
	owner, err := a.create(ctx)
	if err != nil {
		return token{}, err
	}
	if keepRoles {
		a.say("No role was given, so ServiceAccount %s keeps the ones it has. Pass --read-only to drop them.", a.key())
	} else if err := a.authorize(ctx, grants); err != nil {
		return token{}, err
	}
	if current.value != "" {
		return current, nil
	}
	return a.issueToken(ctx, owner)
}

func (h Hub) conclude(ctx context.Context, m member, j Joining, t token) {
	stored := fmt.Sprintf("Stored the account's token in Secret %s/%s on the hub.", h.Namespace, j.Name)
	switch until := t.expires.UTC().Format(time.RFC3339); {
	case t.expires.IsZero():
		h.Say("%s It does not expire.", stored)
	case t.lasts():
		h.Say("%s It is valid until %s.", stored, until)
	default:
		h.Say("%s\nWarning: it expires at %s, and the cluster issues no longer one. Join again before then; the cluster turns Degraded ahead of it.", stored, until)
	}
	if j.Server != "" {
		config := m.withToken(t.value)
		config.Host = j.Server
		if err := Probe(ctx, config); err != nil {
			h.Say("Warning: --server does not work from this machine, though it may from the hub: %v.", err)
		}
	}
}

// earlierJoin returns the cluster's Secret, empty if there is none, and what it holds.
func (h Hub) earlierJoin(ctx context.Context, name string, opts kubeconfig.Options) (*corev1.Secret, kubeconfig.Cluster, error) {
	holder, _, err := h.findSecret(ctx, name, opts)
	if err == nil && holder.Name != "" && holder.Name != name {
		err = fmt.Errorf("the name belongs to Secret %s/%s; run skein cluster leave first, or choose another name", h.Namespace, holder.Name)
	}
	if err != nil {
		return nil, kubeconfig.Cluster{}, err
	}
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
	drafted, err := kubeconfig.Read(draft, kubeconfig.Options{})
	if err == nil {
		err = drafted[0].Err
	}
	if err == nil && !sameServer(drafted[0].Config, stored.Config) {
		err = fmt.Errorf("the name belongs to the cluster at %s; run skein cluster leave first, or choose another name", stored.Config.Host)
	}
	return token{}, err
}
