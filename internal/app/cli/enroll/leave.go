package enroll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/internal/core/joined"
	"github.com/skein/skein/internal/util/suggest"
	"github.com/skein/skein/pkg/kubeconfig"
)

// LeaveOptions describes a cluster to take out.
type LeaveOptions struct {
	Name string
	// Admin may be nil. Then the kubeconfig that the cluster was joined with is tried, through Load.
	Admin *Admin
	Load  func(file, context string) (Admin, error)
	// AccountNamespace and JoinedBy, the hub's ID on the account, are needed only when the Secret that has them is gone.
	AccountNamespace, JoinedBy string
	// Finalizers are removed from every object on the member.
	Finalizers []string
	// Timeout bounds the wait for ClusterLeaving hooks. After it, SkipHooks removes their finalizers, where Leave would otherwise fail.
	Timeout   time.Duration
	SkipHooks bool
	// Force acts on Admin's cluster even if nothing shows that it is the one that had the name.
	Force   bool
	Secrets kubeconfig.Options
	// HubFlags are the flags that chose the hub, for a command that the user is told to run.
	HubFlags []string
}

// Leave undoes Join, and lists the propagated copies, which stay. The account stays until the ClusterLeaving hooks have run.
// A member that cannot be reached still leaves the hub, with a warning about what stays on it.
func (h Hub) Leave(ctx context.Context, l LeaveOptions) error {
	if err := h.leave(ctx, l); err != nil {
		return fmt.Errorf("cluster %q: %w", l.Name, err)
	}
	return nil
}

func (h Hub) leave(ctx context.Context, l LeaveOptions) error {
	if err := kubeconfig.ValidateName(l.Name); err != nil {
		return err
	}
	secret, stored, err := h.findSecret(ctx, l.Name, l.Secrets)
	if err != nil {
		return err
	}
	registered := secret.Name != ""
	if !registered {
		if secret, err = h.findNote(ctx, l.Name); err != nil {
			return err
		}
	}
	a := account{name: l.Name, say: h.Say}
	a.namespace = cmp.Or(secret.Annotations[accountNamespaceAnnotation], l.AccountNamespace, DefaultAccountNamespace)
	who, err := h.identify(ctx, secret, l.JoinedBy)
	if err != nil {
		return err
	}

	switch tool, err := otherOwner(secret); {
	case err != nil:
		return err
	case tool != "":
		return fmt.Errorf("its Secret %s/%s is %s's, which would lose the cluster too, so nothing was changed.\n"+
			"Remove the cluster from %[3]s, or delete the Secret. To finish then, run: %s", secret.Namespace, secret.Name, tool, l.finishingCommand(a.namespace, who, false))
	}

	admin, noAdmin := a.connect(ctx, l, who, secret, stored)
	if errors.Is(noAdmin, errOtherCluster) {
		return noAdmin
	}
	if secret.Name == "" {
		if err := h.checkKnown(ctx, l, noAdmin); err != nil {
			return err
		}
	}
	// A running hub takes the cluster out of its Placements as soon as the Secret is gone.
	placed := h.placedOn(ctx, l.Name)
	// The hub goes first: until the Secret is gone, controllers put their finalizers back.
	if registered && secret.DeletionTimestamp == nil {
		if err := h.deleteSecret(ctx, secret); err != nil {
			return err
		}
		h.Say("Deleted Secret %s/%s on the hub.", secret.Namespace, secret.Name)
	}
	if registered {
		if err := h.awaitHooks(ctx, l, secret); err != nil {
			return err
		}
	}
	if err := errors.Join(h.deleteRecord(ctx, l.Name), h.deleteNote(ctx, l.Name)); err != nil {
		return err
	}

	h.reportCopies(ctx, placed, a.member, admin, who.namespaceUID)
	finish := l.finishingCommand(a.namespace, who, madeByJoin(secret) || a.existing != nil)
	if err := h.release(ctx, a, noAdmin, stored, l.Finalizers, finish); err != nil {
		return fmt.Errorf("it has left the hub, but: %w\nTo try again: %s", err, finish)
	}
	switch {
	case noAdmin == nil:
		err = a.remove(ctx)
	case madeByJoin(secret):
		h.Say("Warning: the hub's ServiceAccount and its bindings stay on the member: %v.\nIf the member still exists, run: %s", noAdmin, finish)
	}
	// This comes last, since a program writes its Event in the background.
	if failures := h.failedHooks(ctx, secret); len(failures) > 0 {
		err = errors.Join(err, fmt.Errorf("it has left, but a program has not cleaned up:\n  %s\nTo release that program's finalizers, run: %s --release-finalizer NAME",
			strings.Join(failures, "\n  "), l.finishingCommand(a.namespace, who, false)))
	}
	return err
}

// checkKnown fails for a name that has no Secret, unless something of it may be left on the hub or on the member.
func (h Hub) checkKnown(ctx context.Context, l LeaveOptions, noAdmin error) error {
	record, err := h.findRecord(ctx, l.Name)
	if err != nil {
		return err
	}
	switch source := cmp.Or(record.Status.Source, "a provider"); {
	case record.Status.FromProvider() && noAdmin == nil:
		// An earlier join may have left an account.
		h.Say("Warning: the cluster stays in the fleet, since it comes from %q.", source)
		return nil
	case record.Status.State == v1alpha1.StateMissing:
		return fmt.Errorf("it has no Secret, and came from %q, which no longer gives it; if it has left, run: kubectl delete kubernetescluster %s", source, l.Name)
	case record.Status.FromProvider():
		return fmt.Errorf("it has no Secret, and comes from %q; remove it there", source)
	case h.goesWithSecret(record):
		return nil
	case l.Admin == nil:
		return h.notJoined(ctx, l)
	default:
		return noAdmin
	}
}

// notJoined returns the error for an unknown name, with the nearest names that the hub's Secrets have.
func (h Hub) notJoined(ctx context.Context, l LeaveOptions) error {
	var names []string
	err := h.eachSecret(ctx, l.Secrets, func(_ *corev1.Secret, clusters []kubeconfig.Cluster) error {
		for _, cluster := range clusters {
			names = append(names, cluster.Name)
		}
		return nil
	})
	return errors.Join(fmt.Errorf("it has not joined%s", cmp.Or(suggest.Hint(l.Name, names), "; see skein cluster list")), err)
}

func (h Hub) deleteSecret(ctx context.Context, secret *corev1.Secret) error {
	if err := client.IgnoreNotFound(h.Client.Delete(ctx, secret, client.Preconditions{UID: &secret.UID})); err != nil {
		return fmt.Errorf("deleting Secret %s/%s on the hub: %w", secret.Namespace, secret.Name, err)
	}
	return nil
}

var errOtherCluster = errors.New("--member-kubeconfig may lead to another cluster")

// connect gives the account an administrator's access to its member, or says why there is none.
func (a *account) connect(ctx context.Context, l LeaveOptions, who identity, secret *corev1.Secret, stored *rest.Config) (admin *Admin, err error) {
	if admin = l.Admin; admin == nil {
		if admin, err = l.joinedWith(secret); err != nil {
			return nil, err
		}
		// The hub's Secret chose this file, so its plugins and credentials are used for that Secret's server alone.
		resumed := secret.Type == noteType && strings.TrimRight(admin.Config.Host, "/") == secret.Annotations[adminServerAnnotation]
		if !resumed && !sameServer(admin.Config, stored) {
			return nil, fmt.Errorf("%s, which join was given, has another address than the hub's Secret", admin.File)
		}
		a.say("Using %s, which join was given, for the member.", admin.File)
	}
	if a.member, err = reach(ctx, admin.Config); err != nil {
		return nil, err
	}
	foreign, err := a.locate(ctx, l.Name, who)

	// Where the hub knows the member by another address, or no longer, only the account shows that this is the cluster.
	const remedy = "check the name, the file and --member-namespace, or pass --force"
	switch {
	case err != nil:
		return nil, err
	case l.Force || sameServer(admin.Config, stored):
		if foreign != nil {
			a.say("%s, and stays.", describeForeign(foreign))
		}
	case foreign != nil:
		return nil, fmt.Errorf("%w: at %s, %s; check the name, the file and the hub, or pass that flag if the account is no longer in use",
			errOtherCluster, admin.Config.Host, describeForeign(foreign))
	case a.existing == nil:
		return nil, fmt.Errorf("%w: %s has no ServiceAccount %s; %s", errOtherCluster, admin.Config.Host, a.key(), remedy)
	case stored != nil && !a.issued(stored.BearerToken):
		return nil, fmt.Errorf("%w: %s did not issue the token for %s; %s", errOtherCluster, admin.Config.Host, stored.Host, remedy)
	}
	return admin, nil
}

func (l LeaveOptions) joinedWith(secret *corev1.Secret) (*Admin, error) {
	file := secret.Annotations[joined.AdminFileAnnotation]
	if file == "" {
		return nil, errors.New("no --member-kubeconfig was given")
	}
	// Reading a pipe, such as /dev/stdin, would wait for ever.
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("no --member-kubeconfig was given, and %q, which join was given, is not a file here", file)
	}
	admin, err := l.Load(file, secret.Annotations[joined.AdminContextAnnotation])
	return &admin, err
}

// findRecord returns an empty KubernetesCluster if there is none.
func (h Hub) findRecord(ctx context.Context, name string) (*v1alpha1.KubernetesCluster, error) {
	record := &v1alpha1.KubernetesCluster{}
	if err := h.Client.Get(ctx, client.ObjectKey{Name: name}, record); client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("reading the KubernetesCluster on the hub: %w", err)
	}
	return record, nil
}

func (h Hub) goesWithSecret(record *v1alpha1.KubernetesCluster) bool {
	return strings.HasPrefix(record.Annotations[v1alpha1.SecretAnnotation], h.Namespace+"/")
}

func (h Hub) deleteRecord(ctx context.Context, name string) error {
	record, err := h.findRecord(ctx, name)
	if err != nil || !h.goesWithSecret(record) {
		return err
	}
	if err := client.IgnoreNotFound(h.Client.Delete(ctx, record)); err != nil {
		return fmt.Errorf("deleting the KubernetesCluster on the hub: %w", err)
	}
	return nil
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

// finishingCommand returns what does the member's side of a leave later, against the same hub.
func (l LeaveOptions) finishingCommand(accountNamespace string, who identity, hasAccount bool) string {
	words := slices.Concat([]string{"skein", "cluster", "leave", l.Name, "--member-kubeconfig", "FILE"}, l.HubFlags)
	if accountNamespace != DefaultAccountNamespace {
		words = append(words, "--member-namespace", accountNamespace)
	}
	for _, name := range l.Finalizers {
		words = append(words, "--release-finalizer", name)
	}
	if hasAccount {
		words = append(words, who.flags()...)
	} else {
		words = append(words, "--force")
	}
	return shellescape.QuoteCommand(words)
}
