package enroll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/pkg/kubeconfig"
)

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

// annotations returns what to set on the Secret. An empty value deletes one.
func (j Joining) annotations(accountNamespace string, keepRoles bool) map[string]string {
	annotations := map[string]string{accountNamespaceAnnotation: accountNamespace, adminFileAnnotation: j.Admin.File, adminContextAnnotation: j.Admin.Context}
	if !keepRoles {
		confinedTo := sets.New[string]()
		for _, role := range j.Roles {
			confinedTo.Insert(role.Namespace)
		}
		if len(j.ClusterRoles) > 0 {
			confinedTo.Clear()
		}
		annotations[kubeconfig.NamespacesAnnotation] = strings.Join(sets.List(confinedTo), ",")
	}
	return annotations
}

// register writes the hub's side of a join: the Secret, and then the KubernetesCluster.
func (h Hub) register(ctx context.Context, j Joining, wanted *corev1.Secret, annotations map[string]string) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: wanted.Namespace, Name: wanted.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, h.Client, secret, func() error {
		secret.Labels = labels.Merge(secret.Labels, wanted.Labels)
		for key, value := range annotations {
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
	return h.describe(ctx, j)
}

func (h Hub) describe(ctx context.Context, j Joining) error {
	// A running hub makes and updates the same record.
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultBackoff, raced, func() error {
		record := &v1alpha1.KubernetesCluster{ObjectMeta: metav1.ObjectMeta{
			Name: j.Name, Annotations: map[string]string{v1alpha1.SecretAnnotation: h.Namespace + "/" + j.Name},
		}}
		_, err := controllerutil.CreateOrUpdate(ctx, h.Client, record, func() error {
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
