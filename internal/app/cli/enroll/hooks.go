package enroll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/finalizer"
	"github.com/skein/skein/pkg/multicluster"
)

const hookPollInterval = 200 * time.Millisecond

// awaitHooks returns nil once a Secret that was deleted has no finalizer of a ClusterLeaving hook.
func (h Hub) awaitHooks(ctx context.Context, l LeaveOptions, deleted *corev1.Secret) error {
	secret, err := h.readAgain(ctx, deleted)
	if err != nil {
		return err
	}
	if hooks := hooksOn(secret); len(hooks) > 0 {
		h.saveNote(ctx, l.Name, secret)
		h.Say("Waiting up to %v for the ClusterLeaving hooks: %s.", l.Timeout, strings.Join(hooks, ", "))
		// A request takes ctx, so that the last one is not cut short.
		timedOut := wait.PollUntilContextTimeout(ctx, hookPollInterval, l.Timeout, false, func(context.Context) (bool, error) {
			secret, err = h.readAgain(ctx, deleted)
			return err == nil && len(hooksOn(secret)) == 0, err
		})
		switch {
		case err != nil:
			return err
		case timedOut != nil && (!l.SkipHooks || ctx.Err() != nil):
			return unfinished(secret)
		}
	}

	key, others := client.ObjectKeyFromObject(deleted), []string(nil)
	editor := finalizer.Editor{GVK: corev1.SchemeGroupVersion.WithKind("Secret"), Live: h.Client, Writer: h.Client}
	for _, name := range secret.Finalizers {
		if !strings.HasPrefix(name, finalizer.LeavingPrefix) {
			others = append(others, name)
			continue
		}
		if err := editor.Remove(ctx, secret, name); err != nil {
			return fmt.Errorf("on Secret %s: %w", key, err)
		}
		h.Say("Warning: removed the finalizer %s, so what its hook would clean up may stay on the member.", name)
	}
	if len(others) > 0 {
		h.Say("Warning: Secret %s stays, and programs may keep the cluster, until these finalizers of other tools are removed: %s.", key, strings.Join(others, ", "))
	}
	return nil
}

// readAgain returns an empty Secret if deleted is gone.
func (h Hub) readAgain(ctx context.Context, deleted *corev1.Secret) (*corev1.Secret, error) {
	secret, err := h.secretNamed(ctx, deleted.Name)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; nothing was deleted on the member, so run leave again", err)
	case secret.Name != "" && secret.UID != deleted.UID:
		return nil, errors.New("it has joined again meanwhile, so its account stays")
	}
	return secret, nil
}

// failedHooks returns what the Events of a Secret, or of the one that a note stands for, say of hooks that have given up.
func (h Hub) failedHooks(ctx context.Context, secret *corev1.Secret) (messages []string) {
	uid := secret.Annotations[secretUIDAnnotation]
	if len(hooksOn(secret)) > 0 {
		uid = string(secret.UID)
	} else if secret.Type != noteType {
		return nil
	}
	var events corev1.EventList
	if err := h.Client.List(ctx, &events, client.InNamespace(h.Namespace), client.MatchingFields{"involvedObject.uid": uid, "reason": multicluster.ReasonLeaveFailed}); err != nil {
		h.Say("Warning: cannot read the Events that tell whether the hooks have succeeded: %v.", err)
	}
	for _, event := range events.Items {
		messages = append(messages, strconv.Quote(event.Message))
	}
	return messages
}

func hooksOn(secret *corev1.Secret) []string {
	return slices.DeleteFunc(slices.Clone(secret.Finalizers), func(name string) bool { return !strings.HasPrefix(name, finalizer.LeavingPrefix) })
}

func unfinished(secret *corev1.Secret) error {
	var lines strings.Builder
	for _, name := range hooksOn(secret) {
		watcher, loop, _ := strings.Cut(strings.TrimPrefix(name, finalizer.LeavingPrefix), ".")
		fmt.Fprintf(&lines, "\n  %s: the ClusterLeaving hook of loop %q, in the program whose watcher is named %q", name, loop, watcher)
	}
	return fmt.Errorf("it has not finished leaving, and nothing was deleted on the member. Secret %s still has these finalizers:%s\n"+
		"Check that each program is running, and run leave again. If one is gone for good, add --skip-hooks", client.ObjectKeyFromObject(secret), &lines)
}
