package multicluster

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/skein/skein/internal/core/sharding"
)

// Sharding shares the clusters among the replicas of a program: all watchers with the same
// [Options.Name] and Namespace. Each cluster is served by one of them. The zero value works.
//
// A replica that cannot renew its Lease for two thirds of LeaseDuration starts no hook, cancels the running ones
// with [ErrHandedOver] and refuses requests to its members. To a cluster's loops a handover is like a restart:
// every object is reconciled again, and what is deleted meanwhile takes a finalizer, or the hook Known.
type Sharding struct {
	// Namespace holds the Leases, on the hub. The default is the first of [Options.Namespaces].
	Namespace string

	// Identity names this replica in the status and the Leases, and decides which clusters it gets, so no two may
	// share one. The default is the host's name with a random suffix.
	Identity string

	// LeaseDuration is how long the others wait for a replica that has gone silent. The default is 15 s, and the least 1 s.
	LeaseDuration time.Duration
}

const (
	defaultLeaseDuration = 15 * time.Second
	minLeaseDuration     = time.Second
	maxLeaseDuration     = time.Hour
)

func (w *Watcher) useSharding(s Sharding) error {
	s, err := s.resolve(w.opts)
	if err != nil {
		return err
	}
	w.shard = sharding.NewRegistry(w.fleet, sharding.Options{Namespace: s.Namespace, Group: w.opts.Name, Identity: s.Identity, Duration: s.LeaseDuration})
	w.fleet.Sharding = w.shard
	return nil
}

// resolve returns the settings in effect under opts.
func (s Sharding) resolve(opts Options) (Sharding, error) {
	if len(opts.Namespaces) > 0 {
		s.Namespace = cmp.Or(s.Namespace, opts.Namespaces[0])
	}
	s.LeaseDuration = cmp.Or(s.LeaseDuration, defaultLeaseDuration)
	if s.Identity == "" {
		host, err := os.Hostname()
		if err != nil {
			return s, fmt.Errorf("option Sharding.Identity is empty, and the host's name is unknown: %w", err)
		}
		s.Identity = host + "-" + rand.String(5)
	}

	if s.Namespace == "" {
		return s, errors.New("option Sharding.Namespace is required when Namespaces is empty or starts with metav1.NamespaceAll: name a namespace of the hub for the Leases")
	}
	if s.LeaseDuration < minLeaseDuration || s.LeaseDuration > maxLeaseDuration {
		return s, fmt.Errorf("option Sharding.LeaseDuration is %v: it must be from %v to %v", s.LeaseDuration, minLeaseDuration, maxLeaseDuration)
	}
	if faults := validation.IsDNS1123Label(s.Namespace); len(faults) > 0 {
		return s, fmt.Errorf("option Sharding.Namespace is %q: %s", s.Namespace, strings.Join(faults, "; "))
	}
	if faults := validation.IsDNS1123Label(opts.Name); len(faults) > 0 {
		return s, fmt.Errorf("option Name is %q, and with Sharding it names Leases: %s", opts.Name, strings.Join(faults, "; "))
	}
	return s, nil
}
