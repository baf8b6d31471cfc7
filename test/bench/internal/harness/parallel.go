package harness

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// InParallel calls do for each number below count, and stops at the first error.
func InParallel(ctx context.Context, limit, count int, do func(ctx context.Context, n int) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for n := 0; n < count && groupCtx.Err() == nil; n++ {
		group.Go(func() error { return do(groupCtx, n) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
