package secrets

import (
	"context"
	"errors"
	"maps"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/util/logging"
)

const maxConfirmRetry = 2 * time.Second

var errWatchBehind = errors.New("a watch has not delivered all Secrets yet")

// pendingRemoval is a name whose last Secret is gone. Its cluster runs on until a list confirms that: each convention
// and namespace has a watch of its own, and one that is behind may be about to show a Secret that had the name all along.
type pendingRemoval struct {
	owner types.UID
	// version is that of the change that took the name away, or empty if a list revealed it.
	version string
	// leaving is set if the Secret is only being deleted, and waits for the leaving hooks.
	leaving *cluster.Registration
}

// mayBeCancelledBy reports whether secret may have had the name when its owner lost it, so that the cluster never left.
func (r *pendingRemoval) mayBeCancelledBy(secret metav1.Object) bool {
	return secret.GetUID() == r.owner || content.CompareVersions(secret.GetResourceVersion(), r.version) <= 0
}

// liveSecrets are the Secrets that the hub has, by the convention that selects them.
type liveSecrets = map[string][]metav1.PartialObjectMetadata

// runRemovals confirms pending removals until ctx ends. Those that come up together share one list.
func (p *Provider) runRemovals(ctx context.Context, list func(context.Context) (liveSecrets, error)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.confirm:
		}
		if workqueue.Retry(ctx, workqueue.Backoff{Max: maxConfirmRetry}, p.confirm, func(ctx context.Context) error { return p.confirmRemovals(ctx, list) }) != nil {
			return
		}
	}
}

// confirmRemovals carries out the pending removals, provided that the watches have delivered every listed Secret that could cancel one.
func (p *Provider) confirmRemovals(ctx context.Context, list func(context.Context) (liveSecrets, error)) error {
	p.mu.Lock()
	pending := maps.Clone(p.removals)
	p.mu.Unlock()
	if len(pending) == 0 {
		return nil
	}
	live, err := list(ctx)
	if err != nil {
		if ctx.Err() == nil {
			logging.From(ctx).Error("Cannot confirm a cluster's removal; it runs on meanwhile", zap.Error(err))
		}
		return err
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	for convention, secrets := range live {
		for _, secret := range secrets {
			// A higher version is not enough: the watch may not have noticed yet that the hub was restored.
			if s := p.secrets[secret.UID]; s != nil && s.seen[convention] != nil && s.current.ResourceVersion == secret.ResourceVersion {
				continue
			}
			for _, r := range pending {
				if r.mayBeCancelledBy(&secret) {
					return errWatchBehind
				}
			}
		}
	}
	for name, r := range pending {
		if p.removals[name] != r {
			continue
		}
		if delete(p.removals, name); r.leaving != nil {
			p.registry.Set(*r.leaving)
		} else {
			p.registry.Remove(name)
		}
	}
	return nil
}

func (p *Provider) list(ctx context.Context, hub metadata.Interface) (liveSecrets, error) {
	namespaces := p.opts.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	found := liveSecrets{}
	for _, c := range p.opts.Conventions {
		for _, namespace := range namespaces {
			list, err := hub.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(namespace).
				List(transport.Bulk(ctx), metav1.ListOptions{LabelSelector: c.Labels.String(), FieldSelector: c.Fields.String()})
			if err != nil {
				return nil, err
			}
			found[c.Name] = append(found[c.Name], list.Items...)
		}
	}
	return found, nil
}
