package input

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/contrib/controllerutils"
	"github.com/skein/skein/contrib/internal/fanout"
	"github.com/skein/skein/contrib/internal/objectset"
	"github.com/skein/skein/contrib/sets"
	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/kube/status"
	"github.com/skein/skein/pkg/multicluster"
)

// SyncStatuses is [Snapshot.SyncStatusesMultiCluster] for a snapshot of one manager.
func (s *Snapshot) SyncStatuses(ctx context.Context, c client.Client, kinds ...sets.Kind) error {
	return s.SyncStatusesMultiCluster(ctx, fanout.Local{Client: c}, kinds...)
}

// SyncStatusesMultiCluster writes back each status of the given kinds that was changed in this snapshot, and no other.
// It works on all clusters at once, for 10 s at most. [multicluster.ErrorsByCluster] takes its error apart.
//
// Fields that the Go type lacks stay. If an object's spec or status has changed on the server since the snapshot, nothing is
// written and the error is a conflict. An object that is gone is passed over.
func (s *Snapshot) SyncStatusesMultiCluster(ctx context.Context, clusters multicluster.Client, kinds ...sets.Kind) error {
	edited := map[string][]edit{}
	for _, k := range kinds {
		n := s.groups.Index(objectset.Kind(k))
		if n < 0 {
			return fmt.Errorf("writing the statuses of snapshot %q: %s is not among its kinds", s.name, k)
		}
		for e := range s.groups[n].Set.All() {
			if !e.Shared() && (e.Original == nil || !content.Same(e.Original, e.Object, content.Status)) {
				edited[e.Cluster] = append(edited[e.Cluster], edit{s.groups[n], e})
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	return fanout.Clusters(ctx, slices.Sorted(maps.Keys(edited)), func(ctx context.Context, cluster string) []error {
		c, err := clusters.Cluster(cluster)
		if err != nil {
			return []error{fmt.Errorf("writing statuses: %w", err)}
		}
		return fanout.Each(ctx, edited[cluster], fanout.DefaultWorkers, func(e edit) error { return e.write(ctx, c) })
	}).ErrorOrNil()
}

const statusTimeout = 10 * time.Second

type edit struct {
	objectset.Group
	*objectset.Entry
}

func (e edit) write(ctx context.Context, c client.Client) (err error) {
	if e.Original == nil {
		_, err = controllerutils.UpdateStatusImmutable(ctx, c, e.Object)
	} else {
		err = e.writeChange(ctx, c)
	}
	if apierrors.IsNotFound(err) {
		if _, err = content.Live(ctx, c, e.Object); err == nil {
			err = errors.New("its CRD has no status subresource")
		}
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("writing the status of %s %s: %w", e.Kind, e.Key(), err)
	}
	return nil
}

func (e edit) writeChange(ctx context.Context, c client.Client) error {
	written, err := status.ByUpdate(c).Write(ctx, e.Original, e.Object)
	if err != nil || written == nil {
		return err
	}
	// The next change is from the status that the user holds. The server's may have what a cache transform removes.
	fields, err := content.Of(e.Object)
	if err != nil {
		return err
	}
	written.Object["status"] = fields["status"]
	original := content.Copy(e.Original)
	if err := content.Load(original, written); err != nil {
		return err
	}
	e.Set.Rebase(e.Entry, original)
	return nil
}
