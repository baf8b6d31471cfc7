package enroll

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/internal/core/joined"
	"github.com/skein/skein/pkg/kubeconfig"
)

// JoinOptions describes a cluster to join.
type JoinOptions struct {
	Name  string
	Admin Admin
	// Server is the address at which the hub reaches the member, by default that of an earlier join or else the administrator's.
	Server string
	// AccountNamespace defaults to the one of an earlier join, or else DefaultAccountNamespace.
	AccountNamespace string

	// Secrets says which of the hub's Secrets may hold the name already.
	Secrets kubeconfig.Options

	ClusterRoles []string
	// Roles are bound in their namespaces. Where no Role has the name, a ClusterRole may.
	Roles []types.NamespacedName
	// Rules go into roles of the account's own.
	Rules Rules
	// ReadOnly drops the roles of an earlier join, which otherwise stay unless others are given.
	ReadOnly bool

	// TokenLifetime asks for a short token, which skein hub renews, or with 0 for a long one. The default is that of an earlier join, or else 0.
	TokenLifetime *time.Duration

	// Labels, and what is set in Spec, go onto the KubernetesCluster. The rest of it stays as it is.
	Labels map[string]string
	Spec   v1alpha1.KubernetesClusterSpec
}

// Join makes a ServiceAccount on the member and stores its token on the hub. Run again, it
// keeps a long token if that is still good, and changes the account's roles to the given ones, if any are.
func (h Hub) Join(ctx context.Context, j JoinOptions) error {
	if err := h.join(ctx, j); err != nil {
		return fmt.Errorf("joining cluster %q: %w", j.Name, err)
	}
	return nil
}

func (h Hub) join(ctx context.Context, j JoinOptions) error {
	if err := errors.Join(kubeconfig.ValidateName(j.Name), metavalidation.ValidateLabels(j.Labels, field.NewPath("--label")).ToAggregate()); err != nil {
		return err
	}
	m, err := reach(ctx, j.Admin.Config)
	if err != nil {
		return err
	}
	run := joinRun{JoinOptions: j, hub: h, account: account{member: m, say: h.Say}}
	if err := run.prepare(ctx); err != nil {
		return err
	}
	isNew := run.account.existing == nil
	if isNew {
		if err := run.account.create(ctx, run.who.id, run.lifetime); err != nil {
			return err
		}
	}
	// The route is tried before a role changes, so that a join that fails here changes nothing.
	chosen, err := run.findRoute(ctx)
	if err != nil {
		if isNew {
			err = errors.Join(err, run.account.remove(context.WithoutCancel(ctx)))
		}
		return err
	}
	if err := run.complete(ctx, chosen); err != nil {
		remedy := append([]string{"--member-kubeconfig"}, run.who.flags()...)
		return fmt.Errorf("%w\nServiceAccount %s may remain on the member. Join again, or remove it with skein cluster leave and %s",
			err, run.account.key(), strings.Join(remedy, " "))
	}
	return nil
}

// joinRun is one call of Join.
type joinRun struct {
	JoinOptions
	hub     Hub
	earlier registration
	who     identity
	account account
	router  router

	grants    []grant
	keepRoles bool
	// lifetime is 0 for a long token.
	lifetime time.Duration
	// annotations are to be set on the Secret. An empty value deletes one.
	annotations map[string]string
}

// prepare decides and checks all that it can without writing to the member or registering it.
func (r *joinRun) prepare(ctx context.Context) (err error) {
	a := &r.account
	if r.earlier, err = r.hub.earlierJoin(ctx, r.Name, r.Secrets); err != nil {
		return err
	}
	if r.lifetime, err = r.chooseLifetime(); err != nil {
		return err
	}
	earlierNamespace := r.earlier.secret.Annotations[accountNamespaceAnnotation]
	if a.namespace = cmp.Or(r.AccountNamespace, earlierNamespace, DefaultAccountNamespace); a.namespace != cmp.Or(earlierNamespace, a.namespace) {
		return fmt.Errorf("its account is in namespace %s; to move it, run skein cluster leave first", earlierNamespace)
	}
	if r.router, err = a.router(ctx); err != nil {
		return err
	}
	if r.Server = strings.TrimRight(r.Server, "/"); r.Server != "" && !strings.Contains(r.Server, "://") {
		r.Server = "https://" + r.Server
	}
	server := cmp.Or(r.Server, r.router.admin.Host)
	config, _ := r.router.candidates(server)
	draft, err := r.hub.draftSecret(r.Name, config, "")
	if err != nil {
		return err
	}
	if r.grants, err = a.resolve(ctx, r.ClusterRoles, r.Roles); err != nil {
		return err
	}
	if err := r.hub.Prepare(ctx); err != nil {
		return err
	}
	if r.who, err = r.hub.identify(ctx, r.earlier.secret, ""); err != nil {
		return err
	}
	foreign, err := a.locate(ctx, r.Name, r.who)
	if err != nil {
		return err
	}
	if stored := r.earlier.cluster.Config; stored != nil && !a.issued(stored.BearerToken) && !r.router.leadsTo(server, stored) {
		return fmt.Errorf("the name belongs to the cluster at %s; run skein cluster leave first, or choose another name", stored.Host)
	}
	if foreign != nil {
		r.hub.Say("%s, and stays. This hub gets %s.", describeForeign(foreign), a.key().Name)
	}
	r.annotations = map[string]string{
		accountNamespaceAnnotation: a.namespace, adminServerAnnotation: r.router.admin.Host, joined.LifetimeAnnotation: formatLifetime(r.lifetime),
		joined.AdminFileAnnotation: r.Admin.File, joined.AdminContextAnnotation: r.Admin.Context,
	}
	if err := errors.Join(r.planShortToken(ctx), r.planRoles(ctx), a.tryRules(ctx, r.Rules)); err != nil {
		return err
	}
	rehearsal := Hub{Client: client.NewDryRunClient(r.hub.Client), Namespace: r.hub.Namespace}
	if err := rehearsal.writeSecret(ctx, draft, r.annotations); err != nil {
		return err
	}
	_, err = rehearsal.describe(ctx, r.JoinOptions, false)
	return err
}

func (r *joinRun) chooseLifetime() (time.Duration, error) {
	if r.TokenLifetime == nil {
		lifetime, err := joined.Lifetime(r.earlier.secret)
		if err != nil {
			return 0, fmt.Errorf("on its Secret, %w; pass --token-lifetime", err)
		}
		return lifetime, nil
	}
	if err := joined.CheckLifetime(*r.TokenLifetime); err != nil && *r.TokenLifetime != 0 {
		return 0, fmt.Errorf("--token-lifetime: %w", err)
	}
	return *r.TokenLifetime, nil
}

func (r *joinRun) planShortToken(ctx context.Context) error {
	a := r.account
	if r.lifetime == 0 {
		return nil
	}
	if a.hasLongerTokens(r.lifetime) {
		// An annotation on the Secret is no request to revoke anything.
		if r.TokenLifetime == nil {
			return fmt.Errorf("ServiceAccount %s may have tokens that outlast the lifetime on its Secret; pass --token-lifetime %v to revoke them, or 0 for a long token", a.key(), r.lifetime)
		}
		if err := a.tryRecreate(ctx, r.lifetime); err != nil {
			return fmt.Errorf("ServiceAccount %s must be made again to revoke its tokens: %w", a.key(), err)
		}
	}
	r.annotations[proofAnnotation] = cmp.Or(r.earlier.secret.Annotations[proofAnnotation], rand.Text())
	return a.checkOwned(ctx, r.who, r.earlier, r.router.admin)
}

// planRoles decides whether the roles change, and with them the Secret's list of namespaces.
func (r *joinRun) planRoles(ctx context.Context) (err error) {
	again, listed := madeByJoin(r.earlier.secret), r.earlier.secret.Annotations[kubeconfig.NamespacesAnnotation]
	namespaces := sets.KeySet(r.Rules)
	for _, g := range r.grants {
		namespaces.Insert(g.namespace)
	}
	rolesGiven := len(namespaces) > 0 || r.ReadOnly
	switch {
	case !rolesGiven && again && r.account.existing != nil:
		r.keepRoles, err = r.account.hasChosenRoles(ctx)
	case !rolesGiven && again && listed != "":
		err = fmt.Errorf("its account, which was confined to %s, is gone from the member; pass its roles again, or --read-only for all namespaces", listed)
	case len(namespaces) > 0 && !namespaces.Has(""):
		r.annotations[kubeconfig.NamespacesAnnotation] = strings.Join(sets.List(namespaces), ",")
	case rolesGiven && listed != "":
		// If the account already has a role in all namespaces, the list is the user's and stays.
		var confined bool
		if confined, err = r.account.isConfined(ctx); confined {
			r.annotations[kubeconfig.NamespacesAnnotation] = ""
		}
	}
	return err
}

func (r *joinRun) findRoute(ctx context.Context) (route, error) {
	trial, err := r.account.requestToken(ctx, joined.MinLifetime)
	if err != nil {
		return route{}, err
	}
	return r.router.choose(ctx, r.Server, r.earlier, trial.value)
}

// complete gives the account its roles and its token, and registers the cluster.
func (r *joinRun) complete(ctx context.Context, chosen route) error {
	a := &r.account
	if r.keepRoles {
		a.say("No role was given, so ServiceAccount %s keeps the ones it has. Pass --read-only to drop them.", a.key())
	} else if err := a.authorize(ctx, r.grants, r.Rules); err != nil {
		return err
	}
	duplicates, err := r.hub.namesOf(ctx, chosen.Config, r.Secrets)
	if err != nil {
		return err
	}
	if r.lifetime != 0 {
		if err := a.annotate(ctx, proofAnnotation, digestOf(r.annotations[proofAnnotation])); err != nil {
			return err
		}
		if err := a.allowRenewal(ctx); err != nil {
			return err
		}
		// An interrupt must not come between revoking the hub's token and storing the next.
		ctx = context.WithoutCancel(ctx)
	}
	uid := a.existing.UID
	current, err := r.storeToken(ctx, chosen)
	if err != nil && a.existing.UID != uid {
		return fmt.Errorf("%w\nThe earlier tokens are revoked, so the hub cannot reach the cluster until you join again, with --server %s and the same lifetime", err, chosen.Host)
	}
	if err != nil {
		return err
	}
	r.report(chosen, current, sets.List(duplicates.Delete(r.Name)))
	if a.existing.Annotations[proofAnnotation]+r.earlier.secret.Annotations[proofAnnotation] == "" {
		return nil // No join has had a lifetime.
	}
	return a.pruneUnused(ctx, r.lifetime)
}

// storeToken registers the cluster with a token of its account.
func (r *joinRun) storeToken(ctx context.Context, chosen route) (token, error) {
	current, err := r.issueToken(ctx, chosen)
	if err != nil {
		return token{}, err
	}
	secret, err := r.hub.draftSecret(r.Name, chosen.Config, current.value)
	if err != nil {
		return token{}, err
	}
	r.annotations[joinedByAnnotation] = r.account.existing.Annotations[joinedByAnnotation]
	return current, r.hub.register(ctx, r.JoinOptions, secret, r.annotations)
}

func (r *joinRun) issueToken(ctx context.Context, chosen route) (token, error) {
	if r.lifetime != 0 {
		return r.account.shortToken(ctx, r.lifetime)
	}
	if err := r.account.recordLifetime(ctx, 0); err != nil {
		return token{}, err
	}
	var stored token
	if c := r.earlier.cluster; c.Config != nil && r.earlier.secret.Annotations[joined.LifetimeAnnotation] == "" {
		stored = token{c.Config.BearerToken, c.Expires}
	}
	reachable := chosen.Config
	if chosen.untried != nil {
		reachable = r.router.admin
	}
	return r.account.longLivedToken(ctx, stored, reachable)
}

func (r *joinRun) report(chosen route, t token, duplicates []string) {
	say := r.hub.Say
	stored := fmt.Sprintf("Stored the account's token in Secret %s/%s on the hub.", r.hub.Namespace, r.Name)
	switch until := t.expires.UTC().Format(time.RFC3339); {
	case r.lifetime != 0:
		say("%s It is valid until %s, and only a running skein hub renews it.", stored, until)
		// The margin is for the difference between the clocks.
		if granted := time.Until(t.expires).Round(time.Minute); granted < r.lifetime-joined.MinLifetime/2 {
			say("Warning: the member grants only about %v, not %v.", granted, r.lifetime)
		}
		if r.TokenLifetime == nil {
			say("The lifetime stays %v. Pass --token-lifetime 0 for a long token.", r.lifetime)
		}
	case t.expires.IsZero():
		say("%s It does not expire.", stored)
	case t.lasts():
		say("%s It is valid until %s.", stored, until)
	default:
		say("%s\nWarning: it expires at %s, and the cluster issues no longer one. Join again before then; the cluster turns Degraded ahead of it.", stored, until)
	}
	if r.Server == "" && chosen.Host != r.router.admin.Host {
		say("The hub keeps the address %s. Pass --server to change it.", chosen.Host)
	}
	if chosen.untried != nil {
		say("Warning: %s does not answer from this machine, though it may from the hub: %v.", chosen.Host, chosen.untried)
	}
	if chosen.Insecure {
		say("Warning: like your kubeconfig, the hub does not verify the member, since no CA was found that fits %s.", chosen.Host)
	}
	for _, duplicate := range duplicates {
		say("Warning: cluster %q is the same server, so policies will treat one cluster as two. If the context was wrong, run skein cluster leave %s.", duplicate, r.Name)
	}
}
