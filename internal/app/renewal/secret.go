package renewal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/joined"
	"github.com/skein/skein/internal/kube/finalizer"
	"github.com/skein/skein/pkg/kubeconfig"
)

// dataKey has the kubeconfig in every Secret that join can write.
const dataKey = "kubeconfig"

var (
	errEdited  = errors.New("the Secret has been edited meanwhile")
	errDeleted = errors.New("the Secret is being deleted")
)

// secretStore reads and patches cluster Secrets. reader has no cache.
type secretStore struct {
	reader      client.Reader
	writer      client.Writer
	conventions []kubeconfig.Convention
}

// renew replaces token, and nothing else, in a Secret. It returns what the Secret then holds.
func (s secretStore) renew(ctx context.Context, key client.ObjectKey, token string, lifetime time.Duration) (none kubeconfig.Cluster, _ error) {
	secret := &corev1.Secret{}
	switch err := s.reader.Get(ctx, key, secret); {
	case apierrors.IsNotFound(err) || secret.DeletionTimestamp != nil && !awaitsHook(secret):
		return none, errDeleted
	case err != nil:
		return none, fmt.Errorf("reading the Secret on the hub: %w", err)
	}
	current, err := s.read(secret)
	if err != nil {
		return none, err
	}
	if current.Config.BearerToken != token {
		return none, errEdited
	}
	account, ok := joined.AccountOf(token)
	if !ok || !bytes.Contains(secret.Data[dataKey], []byte(token)) {
		return none, fmt.Errorf("the Secret has no ServiceAccount's token in the key %s; remove its annotation %s", dataKey, joined.LifetimeAnnotation)
	}

	fresh, err := requestToken(ctx, current, account, lifetime)
	if remedy := joined.Remedy(current.Name, secret); remedy != "" && apierrors.IsForbidden(err) {
		return none, fmt.Errorf("%w; %s", err, remedy)
	}
	if err != nil {
		return none, err
	}
	edited := secret.DeepCopy()
	edited.Data[dataKey] = bytes.ReplaceAll(secret.Data[dataKey], []byte(token), []byte(fresh))
	// The member chose the text. Unless it reads back as a whole, it has changed more of the kubeconfig than the token.
	renewed, err := s.read(edited)
	if issuedTo, _ := joined.AccountOf(fresh); err != nil || renewed.Config.BearerToken != fresh || issuedTo != account || renewed.Expires.IsZero() {
		return none, fmt.Errorf("the member's answer is not a token of ServiceAccount %s that expires", account.NamespacedName)
	}
	if err := try(ctx, renewed); err != nil {
		return none, fmt.Errorf("trying the new token: %w", err)
	}

	switch err := s.writer.Patch(ctx, edited, client.MergeFromWithOptions(secret, client.MergeFromWithOptimisticLock{})); {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		return none, errEdited
	case err != nil:
		return none, fmt.Errorf("storing the new token on the hub: %w", err)
	}
	return renewed, nil
}

// awaitsHook reports whether a ClusterLeaving hook may still need the token.
func awaitsHook(secret *corev1.Secret) bool {
	return slices.ContainsFunc(secret.Finalizers, func(name string) bool { return strings.HasPrefix(name, finalizer.LeavingPrefix) })
}

// read allows no plugin and no file, whatever the watcher does, so that the Secret's token buys the new one and no other credential.
func (s secretStore) read(secret *corev1.Secret) (kubeconfig.Cluster, error) {
	clusters, err := kubeconfig.Read(secret, kubeconfig.Options{Conventions: s.conventions})
	if err != nil {
		return kubeconfig.Cluster{}, err
	}
	if len(clusters) != 1 {
		return kubeconfig.Cluster{}, fmt.Errorf("the Secret holds %d clusters; remove its annotation %s", len(clusters), joined.LifetimeAnnotation)
	}
	return clusters[0], clusters[0].Err
}
