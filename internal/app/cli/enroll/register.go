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
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/pkg/kubeconfig"
)

func (h Hub) draftSecret(name string, config *rest.Config, token string) (*corev1.Secret, error) {
	config = rest.CopyConfig(config)
	config.BearerToken = token
	file, err := kubeconfig.FromRESTConfig(name, config)
	if err != nil {
		return nil, err
	}
	if server := file.Clusters[name].Server; !strings.HasPrefix(server, "https://") {
		return nil, errors.New("a token is sent over TLS only; pass the member's https address with --server")
	}
	return kubeconfig.ToSecret(kubeconfig.Skein, h.Namespace, name, file)
}

// register writes the hub's side of a join. The KubernetesCluster comes first, so that no policy sees the cluster without its labels.
// It names its Secret only once that exists, since a running hub would delete it otherwise.
func (h Hub) register(ctx context.Context, j JoinOptions, wanted *corev1.Secret, annotations map[string]string) error {
	created, err := h.describe(ctx, j, false)
	if err != nil {
		return err
	}
	if err := h.writeSecret(ctx, wanted, annotations); err != nil {
		if created {
			record := &v1alpha1.KubernetesCluster{ObjectMeta: metav1.ObjectMeta{Name: j.Name}}
			err = errors.Join(err, client.IgnoreNotFound(h.Client.Delete(context.WithoutCancel(ctx), record)))
		}
		return err
	}
	_, err = h.describe(ctx, j, created)
	return err
}

// writeSecret deletes an annotation whose value is empty.
func (h Hub) writeSecret(ctx context.Context, wanted *corev1.Secret, annotations map[string]string) error {
	// A running hub renews the token, and watchers add their finalizers.
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: wanted.Namespace, Name: wanted.Name}}
		_, err := controllerutil.CreateOrUpdate(ctx, h.Client, secret, func() error {
			secret.Labels = labels.Merge(secret.Labels, wanted.Labels)
			for key, value := range annotations {
				setAnnotation(&secret.ObjectMeta, key, value)
			}
			if secret.Data == nil {
				secret.Data = map[string][]byte{}
			}
			maps.Copy(secret.Data, wanted.Data)
			return checkNotDeleted(secret)
		})
		return err
	})
	if err != nil {
		return fmt.Errorf("writing Secret %s/%s on the hub: %w", h.Namespace, wanted.Name, err)
	}
	return nil
}

// describe writes the KubernetesCluster. With own, it marks it as one that goes with its Secret.
func (h Hub) describe(ctx context.Context, j JoinOptions, own bool) (created bool, err error) {
	// A running hub makes and updates the same record.
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultBackoff, raced, func() error {
		record := &v1alpha1.KubernetesCluster{ObjectMeta: metav1.ObjectMeta{Name: j.Name}}
		result, err := controllerutil.CreateOrUpdate(ctx, h.Client, record, func() error {
			if source := record.Annotations[v1alpha1.SecretAnnotation]; source != "" && !strings.HasPrefix(source, h.Namespace+"/") {
				return fmt.Errorf("it belongs to Secret %s; choose another name", source)
			}
			if own {
				metav1.SetMetaDataAnnotation(&record.ObjectMeta, v1alpha1.SecretAnnotation, h.Namespace+"/"+j.Name)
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
		created = result == controllerutil.OperationResultCreated
		return err
	})
	if err != nil {
		return false, fmt.Errorf("writing the KubernetesCluster on the hub: %w", err)
	}
	return created, nil
}
