package cli

import (
	"context"

	"github.com/skein/skein/pkg/multicluster"
)

// showPrompts prints what the selected clusters' login plugins say while they wait, such as where to log in, until ctx ends.
func showPrompts(ctx context.Context, watcher *multicluster.Watcher, selects func(cluster string) bool, say func(string, ...any)) error {
	return watcher.OnStatusChange(ctx, func(_ context.Context, cluster string) error {
		if status, err := watcher.ClusterStatus(cluster); err == nil && status.Reason == multicluster.ReasonWaitingForPlugin && selects(cluster) {
			say("%s: %s", cluster, cell(status.Message))
		}
		return nil
	})
}
