package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/logging"
)

// The ConfigMap that tells callers where the API is. A Role and a RoleBinding of its name let them read it.
const (
	addressName  = "skein-search"
	urlKey       = "url"
	authorityKey = "ca.crt"
)

const (
	republishInterval = time.Minute
	publishTimeout    = 30 * time.Second
)

// Find returns the address that a hub has published, and its CA if that is private.
func Find(ctx context.Context, hub client.Reader, namespace string) (address string, authority []byte, err error) {
	var published corev1.ConfigMap
	switch err := hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: addressName}, &published); {
	case apierrors.IsNotFound(err), err == nil && published.Data[urlKey] == "": // The chart makes it empty.
		return "", nil, fmt.Errorf("no search API has published itself in the hub's namespace %s; run skein hub --controllers search", namespace)
	case err != nil:
		return "", nil, fmt.Errorf("finding the search API: %w", err)
	}
	return published.Data[urlKey], []byte(published.Data[authorityKey]), nil
}

// keepPublished writes the address to the ConfigMap, and restores it at intervals until ctx ends.
func (s *Server) keepPublished(ctx context.Context, hub kubernetes.Interface, address string, id identity) {
	published := false
	attempt := func(ctx context.Context) error {
		outdated := false
		authority, err := id.authority()
		if err == nil {
			outdated, err = publish(ctx, hub, s.Namespace, map[string]string{urlKey: address, authorityKey: string(authority)})
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			err = fmt.Errorf("writing the search API's address to ConfigMap %s/%s: %w", s.Namespace, addressName, err)
			logging.From(ctx).Error("Cannot publish the search API", zap.Error(err))
		}
		// A failed read leaves a published address in place, so callers still find it.
		if !published || outdated {
			s.Published(err)
			published = err == nil
		}
		return err
	}
	for workqueue.Retry(ctx, workqueue.Backoff{Min: time.Second, Max: republishInterval}, nil, attempt) == nil {
		workqueue.Pause(ctx, republishInterval, nil)
	}
}

// publish reports whether it found the ConfigMap missing or different.
func publish(ctx context.Context, hub kubernetes.Interface, namespace string, data map[string]string) (outdated bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	configMaps := hub.CoreV1().ConfigMaps(namespace)
	published, err := configMaps.Get(ctx, addressName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		// The grant is made only along with the ConfigMap, so that an administrator can withdraw it.
		if err := grantReading(ctx, hub, namespace); apierrors.IsForbidden(err) {
			logging.From(ctx).Warn("Callers of skein search need get on ConfigMap "+namespace+"/"+addressName+", which this process may not grant", zap.Error(err))
		} else if err != nil {
			return true, err
		}
		_, err = configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: addressName}, Data: data}, metav1.CreateOptions{})
	case err == nil && !maps.Equal(published.Data, data):
		published.Data = data
		_, err = configMaps.Update(ctx, published, metav1.UpdateOptions{})
	default:
		return false, err
	}
	return true, err
}

func grantReading(ctx context.Context, hub kubernetes.Interface, namespace string) error {
	named := metav1.ObjectMeta{Name: addressName}
	rules := []rbacv1.PolicyRule{{APIGroups: []string{corev1.GroupName}, Resources: []string{"configmaps"}, ResourceNames: []string{addressName}, Verbs: []string{"get"}}}
	role, err := hub.RbacV1().Roles(namespace).Create(ctx, &rbacv1.Role{ObjectMeta: named, Rules: rules}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		role, err = hub.RbacV1().Roles(namespace).Get(ctx, addressName, metav1.GetOptions{})
	}
	if err != nil {
		return err
	}
	if !equality.Semantic.DeepEqual(role.Rules, rules) {
		return apierrors.NewForbidden(rbacv1.Resource("roles"), addressName, errors.New("it exists with other rules"))
	}
	_, err = hub.RbacV1().RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: named, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: addressName},
		Subjects: []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: user.AllAuthenticated}},
	}, metav1.CreateOptions{})
	return client.IgnoreAlreadyExists(err)
}
