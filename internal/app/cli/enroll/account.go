package enroll

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein/skein/internal/core/joined"
	"github.com/skein/skein/internal/kube/content"
)

// The labels on everything that join makes on a member.
const (
	joinedAsLabel         = "skein.dev/joined-as"
	accountNamespaceLabel = "skein.dev/account-namespace"
)

// The last parts of the names of the roles that join makes.
const (
	readRole    = "read-only"
	rulesRole   = "rules"
	renewalRole = "token-renewal"
)

var errNotOurs = errors.New("it exists and was not made by this hub; delete it, or choose another --member-namespace")

// account is the hub's ServiceAccount on a member, with its roles and bindings.
type account struct {
	member
	// name is the cluster's, with a suffix if another hub has an account of that name.
	name, namespace string
	// existing is nil until the ServiceAccount is found or made.
	existing *corev1.ServiceAccount
	say      func(format string, args ...any)
}

// grant is a role to bind: in one namespace, or in all if that is empty.
type grant struct {
	role      rbacv1.RoleRef
	namespace string
}

func (a account) key() client.ObjectKey {
	return client.ObjectKey{Namespace: a.namespace, Name: "skein-" + a.name}
}

func (a account) labels() labels.Set {
	return labels.Set{joinedAsLabel: a.name, accountNamespaceLabel: a.namespace}
}

func (a account) rbacName(parts ...string) string {
	return strings.Join(append([]string{"skein", a.namespace, a.name}, parts...), ":")
}

// find returns the ServiceAccount, or nil if join has made none.
func (a account) find(ctx context.Context) (*corev1.ServiceAccount, error) {
	found := &corev1.ServiceAccount{}
	if err := a.Get(ctx, a.key(), found); err != nil || !a.owns(found) {
		return nil, client.IgnoreNotFound(err)
	}
	return found, nil
}

func (a account) owns(obj client.Object) bool {
	return a.labels().AsSelector().Matches(labels.Set(obj.GetLabels()))
}

// put creates obj, or updates it if join made it.
func (a account) put(ctx context.Context, obj client.Object, fill func()) error {
	_, err := controllerutil.CreateOrUpdate(ctx, a, obj, func() error {
		if obj.GetResourceVersion() != "" && !a.owns(obj) {
			return errNotOurs
		}
		obj.SetLabels(labels.Merge(obj.GetLabels(), a.labels()))
		fill()
		return nil
	})
	if err != nil {
		return fmt.Errorf("writing %s %s: %w", kindOf(obj), obj.GetName(), err)
	}
	return nil
}

func kindOf(obj client.Object) string { return reflect.TypeOf(obj).Elem().Name() }

func (a *account) create(ctx context.Context, hubID string, lifetime time.Duration) error {
	if err := ensureNamespace(ctx, a, a.namespace); err != nil {
		return err
	}
	made := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{
		Namespace: a.namespace, Name: a.key().Name, Labels: a.labels(), Annotations: map[string]string{joinedByAnnotation: hubID},
	}}
	setAnnotation(&made.ObjectMeta, joined.LifetimeAnnotation, formatLifetime(lifetime))
	err := a.Create(ctx, made)
	if apierrors.IsAlreadyExists(err) {
		err = errNotOurs
	}
	if err != nil {
		return fmt.Errorf("making ServiceAccount %s: %w", a.key(), err)
	}
	a.existing = made
	return nil
}

// resolve checks that the roles exist, since a binding to a misspelt one is accepted and grants nothing.
func (a account) resolve(ctx context.Context, clusterRoles []string, roles []types.NamespacedName) ([]grant, error) {
	var grants []grant
	for _, name := range clusterRoles {
		if err := a.Get(ctx, client.ObjectKey{Name: name}, &rbacv1.ClusterRole{}); err != nil {
			return nil, fmt.Errorf("--cluster-role %s: %w", name, err)
		}
		grants = append(grants, grant{role: roleRef("ClusterRole", name)})
	}
	for _, role := range roles {
		kind, err := "Role", a.Get(ctx, role, &rbacv1.Role{})
		if apierrors.IsNotFound(err) && a.Get(ctx, client.ObjectKey{Name: role.Name}, &rbacv1.ClusterRole{}) == nil {
			kind, err = "ClusterRole", a.Get(ctx, client.ObjectKey{Name: role.Namespace}, &corev1.Namespace{})
		}
		if err != nil {
			return nil, fmt.Errorf("--role %s: %w", role, err)
		}
		grants = append(grants, grant{role: roleRef(kind, role.Name), namespace: role.Namespace})
	}
	return grants, nil
}

func roleRef(kind, name string) rbacv1.RoleRef {
	return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}
}

// hasChosenRoles reports whether an earlier join bound other roles than the default.
func (a account) hasChosenRoles(ctx context.Context) (bool, error) {
	err := a.Get(ctx, client.ObjectKey{Name: a.rbacName(readRole)}, &rbacv1.ClusterRole{})
	return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
}

// isConfined reports whether the account has no role in all namespaces.
func (a account) isConfined(ctx context.Context) (bool, error) {
	var bindings rbacv1.ClusterRoleBindingList
	if err := a.List(ctx, &bindings, client.MatchingLabels(a.labels())); err != nil {
		return false, fmt.Errorf("listing the account's ClusterRoleBindings: %w", err)
	}
	return len(bindings.Items) == 0, nil
}

// authorize leaves the account with these grants and rules and no others, the renewal of its token aside. With none, it may read all but Secrets.
func (a account) authorize(ctx context.Context, grants []grant, rules Rules) error {
	var keep []types.UID
	if len(grants) == 0 && len(rules) == 0 {
		role, err := a.putReadRole(ctx)
		if err != nil {
			return err
		}
		keep, grants = append(keep, role.GetUID()), []grant{{role: roleRef("ClusterRole", role.GetName())}}
	}
	for _, g := range grants {
		binding, err := a.bind(ctx, a.rbacName(strings.ToLower(g.role.Kind), strings.TrimPrefix(g.role.Name, a.rbacName(""))), g)
		if err != nil {
			return err
		}
		keep = append(keep, binding)
	}
	for _, namespace := range slices.Sorted(maps.Keys(rules)) {
		made, err := a.grantRules(ctx, rulesRole, namespace, rules[namespace])
		if err != nil {
			return err
		}
		keep = append(keep, made...)
	}
	return a.prune(ctx, rbacKinds(), func(obj client.Object) bool {
		return slices.Contains(keep, obj.GetUID()) || obj.GetName() == a.rbacName(renewalRole)
	})
}

// bind writes a binding of that name, and returns its UID.
func (a account) bind(ctx context.Context, name string, g grant) (types.UID, error) {
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: a.namespace, Name: a.key().Name}}
	meta := metav1.ObjectMeta{Namespace: g.namespace, Name: name}
	everywhere, inNamespace := &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: g.role}, &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: g.role}
	binding, where := client.Object(everywhere), "in all namespaces"
	if g.namespace != "" {
		binding, where = inNamespace, "in namespace "+g.namespace
	}
	if err := a.put(ctx, binding, func() { everywhere.Subjects, inNamespace.Subjects = subjects, subjects }); err != nil {
		return "", err
	}
	a.say("Granted %s %s %s to ServiceAccount %s.", g.role.Kind, g.role.Name, where, a.key())
	return binding.GetUID(), nil
}

// putRole writes a Role of the account's own, or a ClusterRole if namespace is empty.
func (a account) putRole(ctx context.Context, name, namespace string, rules []rbacv1.PolicyRule) (client.Object, error) {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: a.rbacName(name)}
	everywhere, inNamespace := &rbacv1.ClusterRole{ObjectMeta: meta}, &rbacv1.Role{ObjectMeta: meta}
	role := client.Object(everywhere)
	if namespace != "" {
		role = inNamespace
	}
	return role, a.put(ctx, role, func() { everywhere.Rules, inNamespace.Rules = rules, rules })
}

// grantRules writes a role and its binding, and returns their UIDs.
func (a account) grantRules(ctx context.Context, name, namespace string, rules []rbacv1.PolicyRule) ([]types.UID, error) {
	role, err := a.putRole(ctx, name, namespace, rules)
	if err != nil {
		return nil, err
	}
	binding, err := a.bind(ctx, role.GetName(), grant{roleRef(kindOf(role), role.GetName()), namespace})
	return []types.UID{role.GetUID(), binding}, err
}

// tryRules has the member check the roles in a dry run: their namespaces must exist, and the administrator must hold what they grant.
func (a account) tryRules(ctx context.Context, rules Rules) error {
	rehearsal := account{member: member{Client: client.NewDryRunClient(a.Client)}, name: a.name, namespace: a.namespace}
	for _, namespace := range slices.Sorted(maps.Keys(rules)) {
		if _, err := rehearsal.putRole(ctx, rulesRole, namespace, rules[namespace]); err != nil {
			return fmt.Errorf("the member refuses the files' rules: %w", err)
		}
	}
	return nil
}

// putReadRole names each kind, because RBAC cannot say "all but Secrets", and a Secret may hold a stronger credential.
func (a account) putReadRole(ctx context.Context) (client.Object, error) {
	resources, unanswered, err := a.listable(ctx)
	if err != nil {
		return nil, err
	}
	byGroup := map[string][]string{}
	for _, r := range resources {
		if r.Group != "" || r.name != "secrets" {
			byGroup[r.Group] = append(byGroup[r.Group], r.name)
		}
	}
	var rules []rbacv1.PolicyRule
	for _, group := range slices.Sorted(maps.Keys(byGroup)) {
		rules = append(rules, rbacv1.PolicyRule{Verbs: []string{"get", "list", "watch"}, APIGroups: []string{group}, Resources: byGroup[group]})
	}
	role, err := a.putRole(ctx, readRole, "", rules)
	if err != nil {
		return nil, err
	}
	a.say("No role was given, so the access is read-only: get, list and watch on every kind that the cluster serves now, except Secrets.")
	a.say("Join again after installing CRDs. To write, as finalizers do, pass --cluster-role, --role or a file of rules.")
	if len(unanswered) > 0 {
		a.say("Warning: %s did not answer, and is left out.", strings.Join(unanswered, ", "))
	}
	return role, nil
}

func rbacKinds() []schema.GroupVersionKind {
	v1 := rbacv1.SchemeGroupVersion
	return append(namespacedRBACKinds(), v1.WithKind("ClusterRoleBinding"), v1.WithKind("ClusterRole"))
}

func namespacedRBACKinds() []schema.GroupVersionKind {
	v1 := rbacv1.SchemeGroupVersion
	return []schema.GroupVersionKind{v1.WithKind("RoleBinding"), v1.WithKind("Role")}
}

// remove deletes all that join made, but for the namespace, which may hold more.
func (a account) remove(ctx context.Context) error {
	v1 := corev1.SchemeGroupVersion
	return a.prune(ctx, append(rbacKinds(), v1.WithKind("Secret"), v1.WithKind("ServiceAccount")), nil)
}

// prune deletes the account's objects of these kinds. keep may be nil.
func (a account) prune(ctx context.Context, kinds []schema.GroupVersionKind, keep func(client.Object) bool) error {
	for _, gvk := range kinds {
		listed := false
		err := content.EachListed(ctx, a, metadataList(gvk), func(obj *metav1.PartialObjectMetadata) error {
			listed = true
			if keep != nil && keep(obj) {
				return nil
			}
			obj.SetGroupVersionKind(gvk)
			if err := client.IgnoreNotFound(a.Delete(ctx, obj, client.Preconditions{UID: &obj.UID})); err != nil {
				return err
			}
			a.say("Deleted %s %s on the member.", gvk.Kind, strings.TrimPrefix(obj.Namespace+"/"+obj.Name, "/"))
			return nil
		}, client.MatchingLabels(a.labels()))
		// An administrator needs no right to Roles unless join is to make one.
		if gvk.Kind == "Role" && !listed && apierrors.IsForbidden(err) {
			a.say("The member's kubeconfig may not list Roles, so any that join has made stay. One that is no longer bound grants nothing.")
		} else if err != nil {
			return fmt.Errorf("deleting the account's %ss: %w", gvk.Kind, err)
		}
	}
	return nil
}

func metadataList(gvk schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	return &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind + "List"}}
}
