package secrets

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/finalizer"
)

// This file keeps a finalizer on skein's own Secrets for each leaving hook, so that a Secret and its account outlast the hook.

const finalizerWorkers = 4

// secretRef names a Secret, also after the watch has lost it.
type secretRef struct {
	client.ObjectKey
	uid types.UID
}

func refOf(secret client.Object) secretRef {
	return secretRef{client.ObjectKeyFromObject(secret), secret.GetUID()}
}

// runFinalizers does nothing until the fleet has a leaving hook, and returns when ctx ends.
func (p *Provider) runFinalizers(ctx context.Context, hub *cluster.HubClient) error {
	gvk := corev1.SchemeGroupVersion.WithKind("Secret")
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(gvk, meta.RESTScopeNamespace)
	direct, err := client.New(hub.Config, client.Options{HTTPClient: hub.HTTPClient, Mapper: mapper})
	if err != nil {
		return fmt.Errorf("preparing to write the Secrets' finalizers: %w", err)
	}
	editor := finalizer.Editor{GVK: gvk, Live: direct, Writer: direct}
	queue := workqueue.New(ctx, workqueue.Options{Workers: finalizerWorkers}, func(ctx context.Context, ref secretRef) workqueue.Outcome {
		if p.fleet.AwaitElected(ctx) != nil {
			return workqueue.Outcome{}
		}
		err := p.syncFinalizers(ctx, editor, ref)
		if err != nil && ctx.Err() == nil {
			p.fleet.Event(p.fleet.Log(), ref.metadata(), corev1.EventTypeWarning, cluster.ReasonFinalizerFailed, fmt.Sprintf("%v; ClusterLeaving needs get and patch on the Secret", err))
		}
		return workqueue.Outcome{Retry: err != nil}
	})
	defer func() { <-queue.Idle() }()

	for following := false; ; {
		hooks, added := p.fleet.LeavingHooks()
		if len(hooks) > 0 {
			p.useHooks(hooks, queue)
			// Which replica serves a cluster, and which hooks have finished, come as changes of its status.
			if !following && p.fleet.OnStatusChange(ctx, p.enqueueOwner) == nil {
				following = true
			}
		}
		select {
		case <-added:
		case <-ctx.Done():
			return nil
		}
	}
}

func (r secretRef) metadata() *metav1.PartialObjectMetadata {
	return metadataOf(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name, UID: r.uid}})
}

// useHooks looks at every Secret again, since one that is being deleted may bear a new hook's finalizer.
func (p *Provider) useHooks(hooks []string, queue *workqueue.Queue[secretRef]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finalizers, p.finalizerQueue = p.finalizersOf(hooks), queue
	for _, s := range p.secrets {
		if s.current.DeletionTimestamp != nil {
			p.update(s, s.current)
		}
		queue.Add(refOf(s.current))
	}
}

func (p *Provider) finalizersOf(hooks []string) (names []string) {
	for _, hook := range hooks {
		names = append(names, finalizer.Leaving(p.opts.Watcher, hook))
	}
	return names
}

func (p *Provider) enqueueOwner(_ context.Context, name string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for uid := range p.candidates[name] {
		p.finalizerQueue.Add(refOf(p.secrets[uid].current))
	}
	return nil
}

// bearsFinalizer needs p.mu.
func (p *Provider) bearsFinalizer(secret client.Object) bool {
	return slices.ContainsFunc(secret.GetFinalizers(), func(name string) bool { return slices.Contains(p.finalizers, name) })
}

// isOwn reports whether the Secret is of a convention that gets finalizers. It needs p.mu.
func (p *Provider) isOwn(s *secretState) bool {
	return slices.ContainsFunc(p.opts.Conventions, func(c Convention) bool { return c.Own && s.seen[c.Name] != nil })
}

// syncFinalizers leaves a cluster's Secret to the replica that serves it.
func (p *Provider) syncFinalizers(ctx context.Context, editor finalizer.Editor, ref secretRef) error {
	secret, name, finalizers := p.finalizerState(ref)
	if secret == nil {
		// It may only have lost its label.
		if secret = ref.metadata(); len(finalizers) > 0 {
			if err := editor.Live.Get(ctx, ref.ObjectKey, secret); err != nil || secret.UID != ref.uid {
				return client.IgnoreNotFound(err)
			}
		}
	}
	edit := editor.Remove
	switch member := p.fleet.Member(name); {
	case name == "":
	case member == nil:
		return nil
	case secret.DeletionTimestamp == nil:
		edit, finalizers = editor.Add, p.finalizersOf(p.fleet.RunningLeavingHooks())
	default:
		finalizers = p.finalizersOf(member.FinishedHooks(ref.uid))
	}
	var err error
	for _, each := range finalizers {
		err = errors.Join(err, edit(ctx, secret, each))
	}
	return err
}

// finalizerState returns a Secret that is watched, and the name of the cluster whose hooks it is to wait for, if any.
func (p *Provider) finalizerState(ref secretRef) (secret *metav1.PartialObjectMetadata, name string, finalizers []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.secrets[ref.uid]
	if s == nil {
		return nil, "", p.finalizers
	}
	for each := range s.named {
		// One that is being deleted may have lost its name while the hooks are still using its account.
		if p.isOwn(s) && (p.owners[each] == ref.uid || s.current.DeletionTimestamp != nil) {
			name = each
		}
	}
	return s.current.PartialObjectMetadata, name, p.finalizers
}
