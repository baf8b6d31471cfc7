package enroll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/pkg/kubeconfig"
)

// Leaving describes a cluster to take out.
type Leaving struct {
	Name string
	// Admin may be nil. Then the kubeconfig that the cluster was joined with is tried, through Load.
	Admin *Admin
	Load  func(file, context string) (Admin, error)
	// AccountNamespace is needed only when the Secret that names it is gone.
	AccountNamespace string
	// Finalizers are removed from every object on the member.
	Finalizers []string
	Secrets    kubeconfig.Options
}

// Leave undoes Join. A member that cannot be reached still leaves the hub, with a warning about what stays on it.
func (h Hub) Leave(ctx context.Context, l Leaving) error {
	if err := h.leave(ctx, l); err != nil {
		return fmt.Errorf("cluster %q: %w", l.Name, err)
	}
	return nil
}

func (h Hub) leave(ctx context.Context, l Leaving) error {
	if err := kubeconfig.ValidateName(l.Name); err != nil {
		return err
	}
	secret, stored, err := h.findSecret(ctx, l)
	if err != nil {
		return err
	}
	a := account{cluster: l.Name, say: h.Say}
	a.namespace = cmp.Or(secret.Annotations[accountNamespaceAnnotation], l.AccountNamespace, DefaultAccountNamespace)
	registered, joined := secret.Name != "", secret.Annotations[accountNamespaceAnnotation] != ""

	noAdmin := a.connect(ctx, l, secret, stored)
	if errors.Is(noAdmin, errOtherCluster) && l.Admin != nil {
		return noAdmin
	}
	// The hub goes first: until the Secret is gone, controllers put their finalizers back.
	if registered {
		if err := client.IgnoreNotFound(h.Client.Delete(ctx, secret, client.Preconditions{UID: &secret.UID})); err != nil {
			return fmt.Errorf("deleting Secret %s/%s on the hub: %w", secret.Namespace, secret.Name, err)
		}
		h.Say("Deleted Secret %s/%s on the hub.", secret.Namespace, secret.Name)
	}
	described, err := h.deleteRecord(ctx, l.Name)
	switch {
	case err != nil:
		return err
	case !registered && !described && l.Admin == nil:
		return errNotJoined
	case !registered && !described && noAdmin != nil:
		return noAdmin
	}

	finish := l.command(a.namespace)
	if err := h.release(ctx, a, noAdmin, stored, l.Finalizers, finish); err != nil {
		return fmt.Errorf("it has left the hub, but: %w\nTo try again: %s", err, finish)
	}
	switch {
	case noAdmin == nil:
		return a.remove(ctx)
	case joined:
		h.Say("Warning: ServiceAccount %s and its bindings stay on the member: %v.\nIf the member still exists, run: %s", a.key(), noAdmin, finish)
	}
	return nil
}

// findSecret returns the Secret that holds the name, empty if there is none, and the credentials in it if they are usable.
func (h Hub) findSecret(ctx context.Context, l Leaving) (*corev1.Secret, *rest.Config, error) {
	conventions, err := l.Secrets.Enabled()
	if err != nil {
		return nil, nil, err
	}
	found, config := &corev1.Secret{}, (*rest.Config)(nil)
	for _, convention := range conventions {
		options := &client.ListOptions{Namespace: h.Namespace}
		if options.LabelSelector, options.FieldSelector, err = convention.Selectors(); err != nil {
			return nil, nil, err
		}
		var secrets corev1.SecretList
		if err := h.Client.List(ctx, &secrets, options); err != nil {
			return nil, nil, fmt.Errorf("listing the hub's Secrets: %w", err)
		}
		for _, secret := range secrets.Items {
			clusters, err := kubeconfig.Read(&secret, l.Secrets)
			n := slices.IndexFunc(clusters, func(c kubeconfig.Cluster) bool { return c.Name == l.Name })
			switch {
			case err != nil:
				return nil, nil, err
			case n < 0 || secret.UID == found.UID:
			case len(clusters) > 1:
				return nil, nil, fmt.Errorf("its Secret %s holds other clusters too; remove the key %s from it", secret.Name, l.Name)
			case found.Name != "":
				return nil, nil, fmt.Errorf("both Secret %s and Secret %s claim the name; delete one of them first", found.Name, secret.Name)
			default:
				found, config = &secret, clusters[n].Config
			}
		}
	}
	return found, config, nil
}

var errOtherCluster = errors.New("the kubeconfig leads to another cluster")

// connect gives the account an administrator's access to its member, or says why there is none.
func (a *account) connect(ctx context.Context, l Leaving, secret *corev1.Secret, stored *rest.Config) error {
	admin := l.Admin
	if admin == nil {
		file := secret.Annotations[adminFileAnnotation]
		if file == "" {
			return errors.New("no --member-kubeconfig was given")
		}
		remembered, err := l.Load(file, secret.Annotations[adminContextAnnotation])
		if err != nil {
			return err
		}
		admin = &remembered
	}
	var err error
	if a.member, err = reach(ctx, admin.Config); err != nil || stored == nil || strings.TrimRight(admin.Config.Host, "/") == stored.Host {
		return err
	}
	// The hub may know the member by another address. Then the account has to vouch for it.
	owner, err := a.find(ctx)
	if err == nil && (owner == nil || !a.accepts(ctx, stored.BearerToken, owner)) {
		err = fmt.Errorf("%w: %s, not %s", errOtherCluster, admin.Config.Host, stored.Host)
	}
	return err
}

func (h Hub) deleteRecord(ctx context.Context, name string) (found bool, err error) {
	record := &v1alpha1.KubernetesCluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
	err = h.Client.Get(ctx, client.ObjectKeyFromObject(record), record)
	found = err == nil && strings.HasPrefix(record.Annotations[v1alpha1.SecretAnnotation], h.Namespace+"/")
	if found {
		err = h.Client.Delete(ctx, record)
	}
	if client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
		return found, fmt.Errorf("deleting the KubernetesCluster on the hub: %w", err)
	}
	return found, nil
}

// release falls back on the hub's own credentials, which put the finalizers there and so can take them off.
func (h Hub) release(ctx context.Context, a account, unusable error, stored *rest.Config, finalizers []string, finish string) error {
	if len(finalizers) == 0 {
		return nil
	}
	if unusable != nil && stored != nil {
		a.member, unusable = reach(ctx, stored)
	}
	if unusable != nil {
		h.Say("Warning: no finalizer was released: %v.\nIf the member still exists, run: %s", unusable, finish)
		return nil
	}
	return a.releaseFinalizers(ctx, finalizers, h.Say)
}

// command returns what finishes the member's side of a leave.
func (l Leaving) command(accountNamespace string) string {
	command := "skein cluster leave " + l.Name + " --member-kubeconfig FILE"
	if accountNamespace != DefaultAccountNamespace {
		command += fmt.Sprintf(" --member-namespace %q", accountNamespace)
	}
	for _, name := range l.Finalizers {
		command += fmt.Sprintf(" --release-finalizer %q", name)
	}
	return command
}
