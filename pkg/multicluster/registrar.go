package multicluster

import (
	"context"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein/skein/internal/core/transport"
	"github.com/skein/skein/internal/core/workqueue"
	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/kubeconfig"
)

// registrar carries out the registry's decisions.
type registrar struct {
	roster
	w   *Watcher
	ctx context.Context
	// confirmations has one key, so that many removals share one look at the hub.
	confirmations *workqueue.Queue[struct{}]
}

const maxConfirmRetry = 2 * time.Second

func newRegistrar(ctx context.Context, w *Watcher, clusters roster, hub hubAccess, conventions []kubeconfig.Convention) registrar {
	confirmations := workqueue.New(ctx, workqueue.Options{Backoff: workqueue.Backoff{Max: maxConfirmRetry}}, func(ctx context.Context, _ struct{}) workqueue.Outcome {
		confirmed, err := w.registry.confirmOrphans(func() (liveSecrets, error) {
			return hub.listSecrets(ctx, w.opts.Namespaces, conventions)
		})
		if err != nil && ctx.Err() == nil {
			logging.From(ctx).Error("Cannot confirm a cluster's removal; it runs on meanwhile", zap.Error(err))
		}
		return workqueue.Outcome{Retry: !confirmed}
	})
	w.goroutines.AfterFunc(ctx, func() { <-confirmations.Idle() })
	return registrar{roster: clusters, w: w, ctx: ctx, confirmations: confirmations}
}

func (hub hubAccess) listSecrets(ctx context.Context, namespaces []string, conventions []kubeconfig.Convention) (liveSecrets, error) {
	found := liveSecrets{}
	for _, convention := range conventions {
		byLabel, byField, err := convention.Selectors()
		if err != nil {
			return nil, err
		}
		for _, namespace := range namespaces {
			list, err := hub.metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(namespace).
				List(transport.Bulk(ctx), metav1.ListOptions{LabelSelector: byLabel.String(), FieldSelector: byField.String()})
			if err != nil {
				return nil, err
			}
			found[convention] = append(found[convention], list.Items...)
		}
	}
	return found, nil
}

func (r registrar) doubt() { r.confirmations.Add(struct{}{}) }

func (r registrar) reject(c claim, rejection Rejection) {
	r.w.tell(logging.From(r.ctx).With(zap.String("cluster", c.Name)), &c.secret, corev1.EventTypeWarning, rejection.Reason, rejection.Message)
}

// roster is told which clusters are registered.
type roster interface {
	grant(c claim)
	revoke(name string)
}

// wholeFleet makes a member of every cluster.
type wholeFleet struct {
	w   *Watcher
	ctx context.Context
}

func (f wholeFleet) grant(c claim) {
	if m := f.w.lookUp(c.Name); m != nil {
		m.setClaim(c)
		return
	}
	f.w.admit(f.ctx, c.Name, c)
}

func (f wholeFleet) revoke(name string) {
	if m := f.w.lookUp(name); m != nil {
		m.leave(ErrRemoved)
	}
}
