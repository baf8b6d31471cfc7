package enroll

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein/skein/internal/kube/content"
)

// The labels on everything that join makes on a member.
const (
	joinedAsLabel         = "skein.dev/joined-as"
	accountNamespaceLabel = "skein.dev/account-namespace"
)

const readRole = "read-only"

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
		return fmt.Errorf("writing %s %s: %w", reflect.TypeOf(obj).Elem().Name(), obj.GetName(), err)
	}
	return nil
}

func (a *account) create(ctx context.Context, hubID string) error {
	if err := ensureNamespace(ctx, a, a.namespace); err != nil {
		return err
	}
	made := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{
		Namespace: a.namespace, Name: a.key().Name, Labels: a.labels(), Annotations: map[string]string{joinedByAnnotation: hubID},
	}}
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

// authorize leaves the account with these grants and no others. With none, it may read all but Secrets.
func (a account) authorize(ctx context.Context, grants []grant) error {
	var keep []types.UID
	if len(grants) == 0 {
		role, err := a.putReadRole(ctx)
		if err != nil {
			return err
		}
		keep, grants = append(keep, role.UID), []grant{{role: roleRef("ClusterRole", role.Name)}}
	}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: a.namespace, Name: a.key().Name}}
	for _, g := range grants {
		meta := metav1.ObjectMeta{Namespace: g.namespace, Name: a.rbacName(strings.ToLower(g.role.Kind), strings.TrimPrefix(g.role.Name, a.rbacName("")))}
		everywhere, inNamespace := &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: g.role}, &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: g.role}
		binding, where := client.Object(everywhere), "in all namespaces"
		if g.namespace != "" {
			binding, where = inNamespace, "in namespace "+g.namespace
		}
		if err := a.put(ctx, binding, func() { everywhere.Subjects, inNamespace.Subjects = subjects, subjects }); err != nil {
			return err
		}
		keep = append(keep, binding.GetUID())
		a.say("Granted %s %s %s to ServiceAccount %s.", g.role.Kind, g.role.Name, where, a.key())
	}
	return a.prune(ctx, rbacKinds(), keep)
}

// putReadRole names each kind, because RBAC cannot say "all but Secrets", and a Secret may hold a stronger credential.
func (a account) putReadRole(ctx context.Context) (*rbacv1.ClusterRole, error) {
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
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: a.rbacName(readRole)}}
	err = a.put(ctx, role, func() {
		role.Rules = nil
		for _, group := range slices.Sorted(maps.Keys(byGroup)) {
			role.Rules = append(role.Rules, rbacv1.PolicyRule{Verbs: []string{"get", "list", "watch"}, APIGroups: []string{group}, Resources: byGroup[group]})
		}
	})
	if err != nil {
		return nil, err
	}
	a.say("No role was given, so the access is read-only: get, list and watch on every kind that the cluster serves now, except Secrets.")
	a.say("Join again after installing CRDs. To write, as finalizers do, pass --cluster-role or --role.")
	if len(unanswered) > 0 {
		a.say("Warning: %s did not answer, and is left out.", strings.Join(unanswered, ", "))
	}
	return role, nil
}

func rbacKinds() []schema.GroupVersionKind {
	v1 := rbacv1.SchemeGroupVersion
	return []schema.GroupVersionKind{v1.WithKind("ClusterRoleBinding"), v1.WithKind("RoleBinding"), v1.WithKind("ClusterRole")}
}

// remove deletes all that join made, but for the namespace, which may hold more.
func (a account) remove(ctx context.Context) error {
	v1 := corev1.SchemeGroupVersion
	return a.prune(ctx, append(rbacKinds(), v1.WithKind("Secret"), v1.WithKind("ServiceAccount")), nil)
}

func (a account) prune(ctx context.Context, kinds []schema.GroupVersionKind, keep []types.UID) error {
	for _, gvk := range kinds {
		err := content.EachListed(ctx, a, metadataList(gvk), func(obj *metav1.PartialObjectMetadata) error {
			if slices.Contains(keep, obj.UID) {
				return nil
			}
			obj.SetGroupVersionKind(gvk)
			if err := client.IgnoreNotFound(a.Delete(ctx, obj, client.Preconditions{UID: &obj.UID})); err != nil {
				return err
			}
			a.say("Deleted %s %s on the member.", gvk.Kind, strings.TrimPrefix(obj.Namespace+"/"+obj.Name, "/"))
			return nil
		}, client.MatchingLabels(a.labels()))
		if err != nil {
			return fmt.Errorf("deleting the account's %ss: %w", gvk.Kind, err)
		}
	}
	return nil
}

func metadataList(gvk schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	return &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind + "List"}}
}
