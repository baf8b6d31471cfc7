package fleettest

import (
	"context"
	"fmt"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein/skein/pkg/kubeconfig"
)

const (
	tokenLifetime = 365 * 24 * time.Hour
	// accountNamespace keeps the credentials' own objects out of the tests' way.
	accountNamespace = metav1.NamespaceSystem
)

// credential is a token that is valid for as long as the Secret that it is bound to exists.
type credential struct {
	token  string
	secret *corev1.Secret
}

// Kubeconfig returns what [Cluster.Join] stores: the proxy's address, and the token of a ServiceAccount
// that may do anything unless it was [Cluster.Restrict]ed. Use it to write a Secret of another convention.
func (c *Cluster) Kubeconfig(ctx context.Context) (*clientcmdapi.Config, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	file, err := c.kubeconfig(ctx)
	return file, c.named(err)
}

// Join writes the cluster's Secret on the hub, or brings it up to date.
func (c *Cluster) Join(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.named(c.join(ctx))
}

// Leave deletes the cluster's Secret from the hub, if it is there. The cluster keeps running and can join again.
func (c *Cluster) Leave(ctx context.Context) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.fleet.Namespace, Name: c.Name}}
	return c.named(client.IgnoreNotFound(c.fleet.Hub.Client().Delete(ctx, secret)))
}

// Rotate joins the cluster with a new token, and then revokes the old one.
func (c *Cluster) Rotate(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.credential
	c.credential = nil
	if err := c.join(ctx); err != nil {
		c.credential = old
		return c.named(err)
	}
	return c.named(c.revoke(ctx, old))
}

// Revoke revokes the token in the cluster's Secret; the next [Cluster.Join] or [Cluster.Rotate] stores a new one.
// An API server goes on accepting a token that it has seen for up to 10 s, and does not end running watches.
func (c *Cluster) Revoke(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.credential
	c.credential = nil
	return c.named(c.revoke(ctx, old))
}

// Restrict leaves the cluster's credentials with the given rules alone, in all namespaces, and returns once those are in force.
// An API server does not end running watches that are no longer allowed.
func (c *Cluster) Restrict(ctx context.Context, rules ...rbacv1.PolicyRule) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.ensureAccount(ctx); err != nil {
		return c.named(err)
	}
	return c.named(c.setRules(ctx, rules))
}

// Unrestrict undoes [Cluster.Restrict].
func (c *Cluster) Unrestrict(ctx context.Context) error { return c.Restrict(ctx, everything()...) }

func everything() []rbacv1.PolicyRule {
	all := []string{"*"}
	return []rbacv1.PolicyRule{{Verbs: all, APIGroups: all, Resources: all}, {Verbs: all, NonResourceURLs: all}}
}

func (c *Cluster) join(ctx context.Context) error {
	file, err := c.kubeconfig(ctx)
	if err != nil {
		return err
	}
	wanted, err := kubeconfig.ToSecret(kubeconfig.Skein, c.fleet.Namespace, c.Name, file)
	if err != nil {
		return err
	}
	secret := wanted.DeepCopy()
	_, err = controllerutil.CreateOrPatch(ctx, c.fleet.Hub.Client(), secret, func() error {
		metav1.SetMetaDataLabel(&secret.ObjectMeta, kubeconfig.ClusterLabel, "true")
		secret.Data = wanted.Data
		return nil
	})
	return err
}

func (c *Cluster) kubeconfig(ctx context.Context) (*clientcmdapi.Config, error) {
	if c.credential == nil {
		if err := c.issue(ctx); err != nil {
			return nil, fmt.Errorf("issuing a token: %w", err)
		}
	}
	config := rest.AnonymousClientConfig(c.ProxyConfig())
	config.BearerToken = c.credential.token
	return kubeconfig.FromRESTConfig(c.Name, config)
}

func (c *Cluster) issue(ctx context.Context) error {
	if err := c.ensureAccount(ctx); err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: accountNamespace, Name: uniqueName("fleettest-token")}}
	if err := c.Client().Create(ctx, secret); err != nil {
		return err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: new(int64(tokenLifetime.Seconds())),
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Secret", Name: secret.Name, UID: secret.UID},
	}}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: accountNamespace, Name: c.account}}
	if err := c.Client().SubResource("token").Create(ctx, account, request); err != nil {
		return err
	}
	c.credential = &credential{token: request.Status.Token, secret: secret}
	return nil
}

func (c *Cluster) revoke(ctx context.Context, old *credential) error {
	if old == nil {
		return nil
	}
	return c.Client().Delete(ctx, old.secret)
}

func (c *Cluster) ensureAccount(ctx context.Context) error {
	if c.account != "" {
		return nil
	}
	name := uniqueName("fleettest")
	for _, obj := range []client.Object{
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: accountNamespace, Name: name}},
		},
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: accountNamespace, Name: name}},
	} {
		if err := c.Client().Create(ctx, obj); err != nil {
			return fmt.Errorf("making a ServiceAccount: %w", err)
		}
	}
	c.account = name
	// Without the wait, the account's first requests could be refused.
	return c.setRules(ctx, everything())
}

// setRules returns once the server's authorizer has the rules, which it learns of through a watch.
func (c *Cluster) setRules(ctx context.Context, rules []rbacv1.PolicyRule) error {
	marker := rbacv1.PolicyRule{Verbs: []string{"get"}, NonResourceURLs: []string{"/" + uniqueName("fleettest")}}
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: c.account}, Rules: append(slices.Clone(rules), marker)}
	if err := c.Client().Update(ctx, role); err != nil {
		return err
	}
	config := c.Config()
	config.QPS, config.Impersonate.UserName = -1, "system:serviceaccount:"+accountNamespace+":"+c.account
	asAccount, err := authorizationclient.NewForConfig(config)
	if err != nil {
		return err
	}
	ask := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: accountNamespace}}
	return wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		review, err := asAccount.SelfSubjectRulesReviews().Create(ctx, ask, metav1.CreateOptions{})
		return err == nil && slices.ContainsFunc(review.Status.NonResourceRules, func(rule authorizationv1.NonResourceRule) bool {
			return slices.Equal(rule.NonResourceURLs, marker.NonResourceURLs)
		}), err
	})
}
