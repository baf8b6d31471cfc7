package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/skein/skein/internal/util/logging"
	"github.com/skein/skein/pkg/broker/internal/endpoint"
)

// refusalGrace is how long Start tolerates a server that refuses it. A role or CRD installed with the program takes a moment to take effect.
const refusalGrace = 10 * time.Second

var errStopped = errors.New("the syncer has stopped")

// Start runs the syncer until stopCh is closed, and returns once the caches that the configuration awaits have synced.
// It fails, and the syncer stops, if stopCh is closed before that or a server refuses one of those watches, or lacks its kind, for 10 s.
func (s *Syncer) Start(stopCh <-chan struct{}) error {
	if _, err := s.start(wait.ContextForChannel(stopCh)); err != nil {
		return err
	}
	for _, p := range s.pipelines {
		if !p.awaited {
			continue
		}
		if err := s.awaitSync(p.sources); err != nil {
			s.stop(err)
			return fmt.Errorf("broker syncer: %w", err)
		}
	}
	return nil
}

// Run runs the syncer until ctx ends, and returns nil when its hooks have returned, or 5 s later at most. It outlasts any failure
// of a server: see Ready. To run it under a manager, and so under its leader election, add manager.RunnableFunc(s.Run).
func (s *Syncer) Run(ctx context.Context) error {
	ended, err := s.start(ctx)
	if err == nil {
		<-ended
	}
	return err
}

func (s *Syncer) start(parent context.Context) (ended <-chan struct{}, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx != nil {
		return nil, errors.New("broker syncer: it has been started before; make a new one")
	}
	s.stopCh = parent.Done()
	s.ctx, s.stop = context.WithCancelCause(logging.Into(parent, s.log(parent)))
	for _, p := range s.pipelines {
		p.prepare(s.ctx, s.workers)
		s.goroutines.Go(p.run)
	}
	for _, fn := range s.launches {
		s.goroutines.Go(fn)
	}
	s.launches = nil
	if s.namespaces != nil {
		s.goroutines.Go(s.followNamespaces)
	}

	done := make(chan struct{})
	context.AfterFunc(s.ctx, func() {
		defer close(done)
		close(s.stopped)
		for _, c := range s.connections {
			c.disconnect(s.ctx)
		}
		s.goroutines.Wait()
	})
	return done, nil
}

// launch runs fn on a goroutine of the syncer, at once or when the syncer starts.
func (s *Syncer) launch(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx == nil {
		s.launches = append(s.launches, fn)
	} else {
		s.goroutines.Go(fn)
	}
}

// ending reports whether the syncer has been told to stop, even if it has yet to notice.
func (s *Syncer) ending() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.stopCh:
		return true
	default:
		return s.ctx != nil && s.ctx.Err() != nil
	}
}

func (s *Syncer) log(ctx context.Context) *zap.Logger {
	log := logging.Chosen(ctx, logging.Unwrap(ctrllog.Log))
	if !s.logger.IsZero() {
		log = logging.Unwrap(s.logger)
	}
	return log.Named("broker").With(zap.String("cluster", s.clusterID))
}

func (s *Syncer) awaitSync(m *endpoint.Mirror) error {
	tolerated, checks := time.Now(), time.Tick(refusalGrace/10)
	for {
		select {
		case <-m.Synced():
			return nil
		case <-s.ctx.Done():
			return errors.Join(errors.New("stopped before the caches had synced"), watchError(m))
		case <-checks:
		}
		if err := watchError(m); !isRefusal(err) && reasonOf(err) != reasonNotServed {
			tolerated = time.Now()
		} else if time.Since(tolerated) >= refusalGrace {
			return err
		}
	}
}

func (s *Syncer) followNamespaces() {
	log := logging.From(s.ctx)
	registration, err := s.namespaces.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(namespace any) {
		name, err := cache.ObjectToName(namespace)
		if err != nil {
			log.Error("NamespaceInformer holds something else than namespaces", zap.Error(err))
			return
		}
		for _, p := range s.pipelines {
			if !p.up {
				p.wakeFor(name.Name)
			}
		}
	}})
	if err == nil {
		<-s.ctx.Done()
		err = s.namespaces.RemoveEventHandler(registration)
	}
	if err != nil {
		log.Error("Cannot use NamespaceInformer; objects that wait for a namespace are still retried", zap.Error(err))
	}
}
