package enroll

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/skein/skein/internal/core/joined"
)

// noteType marks a note: a Secret with no data that has join's annotations. A cluster's own Secret goes with the last
// hook's finalizer, which may be long after leave has given up. The note then tells the next leave where the account is.
const noteType = "skein.dev/leaving"

// secretUIDAnnotation lets the next leave find the Secret's Events.
const secretUIDAnnotation = "skein.dev/secret-uid"

func (h Hub) emptyNote(cluster string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: h.Namespace, Name: "skein-leaving-" + cluster}, Type: noteType}
}

// saveNote only warns of a failure, since leave can go on without the note.
func (h Hub) saveNote(ctx context.Context, cluster string, secret *corev1.Secret) {
	if !madeByJoin(secret) {
		return
	}
	note := h.emptyNote(cluster)
	_, err := controllerutil.CreateOrUpdate(ctx, h.Client, note, func() error {
		if note.Type != noteType {
			return fmt.Errorf("the Secret %s serves another purpose", note.Name)
		}
		for _, key := range []string{accountNamespaceAnnotation, joinedByAnnotation, adminServerAnnotation, joined.AdminFileAnnotation, joined.AdminContextAnnotation} {
			setAnnotation(&note.ObjectMeta, key, secret.Annotations[key])
		}
		setAnnotation(&note.ObjectMeta, secretUIDAnnotation, string(secret.UID))
		return nil
	})
	if err != nil {
		h.Say("Warning: once the Secret is gone, another leave will need --member-kubeconfig: %v.", err)
	}
}

// findNote returns an empty Secret if there is no note.
func (h Hub) findNote(ctx context.Context, cluster string) (*corev1.Secret, error) {
	note, err := h.secretNamed(ctx, h.emptyNote(cluster).Name)
	if err != nil {
		return nil, err
	}
	if note.Type != noteType {
		return &corev1.Secret{}, nil
	}
	return note, nil
}

func (h Hub) deleteNote(ctx context.Context, cluster string) error {
	note, err := h.findNote(ctx, cluster)
	if err != nil || note.Name == "" {
		return err
	}
	return h.deleteSecret(ctx, note)
}
