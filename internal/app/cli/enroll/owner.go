package enroll

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// joinedByAnnotation has the hub's ID, on the member's ServiceAccount and on the hub's Secret. v0.1.0 wrote it on neither.
	joinedByAnnotation = "skein.dev/joined-by"
	// proofAnnotation has a random text on the hub's Secret, and its digest on the ServiceAccount. Only a join with a lifetime writes it.
	proofAnnotation = "skein.dev/account-proof"
	// noID stands for the hub of an account that has no such annotation.
	noID = "none"
)

// identity tells a hub's account on a member from those of other hubs.
type identity struct {
	// id goes onto a new account.
	id string
	// ownsUnmarked is whether an account with no ID is this hub's.
	ownsUnmarked bool
	// namespaceUID is that of the hub's namespace, if it can be read.
	namespaceUID string
}

// identify prefers the ID on the cluster's Secret, which outlasts a restore of the hub, to the given one and the namespace's UID.
func (h Hub) identify(ctx context.Context, secret *corev1.Secret, given string) (identity, error) {
	namespace := &corev1.Namespace{}
	if err := h.Client.Get(ctx, client.ObjectKey{Name: h.Namespace}, namespace); client.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) {
		return identity{}, fmt.Errorf("reading namespace %s on the hub: %w", h.Namespace, err)
	}
	if madeByJoin(secret) {
		given = cmp.Or(secret.Annotations[joinedByAnnotation], noID)
	}
	who := identity{ownsUnmarked: given == noID, namespaceUID: string(namespace.UID)}
	if who.ownsUnmarked {
		given = ""
	}
	who.id = cmp.Or(given, who.namespaceUID, string(uuid.NewUUID()))
	return who, nil
}

// flags returns what leave needs to find the account once the Secret is gone.
func (who identity) flags() []string {
	switch {
	case who.ownsUnmarked:
		return []string{"--joined-by", noID}
	case who.id != who.namespaceUID:
		return []string{"--joined-by", who.id}
	default:
		return nil
	}
}

func madeByJoin(secret *corev1.Secret) bool {
	return secret.Annotations[accountNamespaceAnnotation] != ""
}

// locate finds the hub's account, or a free name for it. The first hub's is named after the cluster, and the others' have a suffix.
// It returns the account of another hub that has the first name, if that is why.
func (a *account) locate(ctx context.Context, cluster string, who identity) (foreign *corev1.ServiceAccount, err error) {
	a.name = cluster
	first, err := a.find(ctx)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256([]byte(who.id + "/" + cluster))
	suffix := fmt.Sprintf("-%x", digest[:4])
	a.name = strings.TrimRight(cluster[:min(len(cluster), validation.LabelValueMaxLength-len(suffix))], ".") + suffix
	if a.existing, err = a.find(ctx); err != nil || a.existing != nil {
		return nil, err
	}
	if first != nil {
		if id := first.Annotations[joinedByAnnotation]; id != who.id && (id != "" || !who.ownsUnmarked) {
			return first, nil
		}
	}
	a.name, a.existing = cluster, first
	return nil, nil
}

func digestOf(proof string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(proof))) }

// checkOwned keeps the command that a cluster's status offers from handing another hub's account to whoever has put that hub's ID on the Secret.
// A restored hub has such an ID too, but its Secret has the account's proof, or a token that works.
func (a account) checkOwned(ctx context.Context, who identity, earlier registration, reachable *rest.Config) error {
	if a.existing == nil || who.id == who.namespaceUID && !who.ownsUnmarked ||
		a.existing.Annotations[proofAnnotation] == digestOf(earlier.secret.Annotations[proofAnnotation]) {
		return nil
	}
	if stored := earlier.cluster.Config; stored != nil {
		if works, err := a.accepts(ctx, stored.BearerToken, reachable); works || err != nil {
			return err
		}
	}
	return fmt.Errorf("only the annotation %s of its Secret says that ServiceAccount %s is this hub's. "+
		"Unless another hub uses that account, join with --token-lifetime 0 first", joinedByAnnotation, a.key())
}

// describeForeign says whose an account is, in a way that lets its owner remove it.
func describeForeign(foreign *corev1.ServiceAccount) string {
	return fmt.Sprintf("ServiceAccount %s belongs to another hub, as far as this one can tell (--joined-by %s)",
		client.ObjectKeyFromObject(foreign), cmp.Or(foreign.Annotations[joinedByAnnotation], noID))
}
