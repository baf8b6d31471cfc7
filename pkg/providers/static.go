package providers

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein/skein/pkg/multicluster"
)

// Static provides a fixed list of clusters. Of two with one name, the first keeps it and the other is reported.
func Static(clusters ...multicluster.Registration) multicluster.Provider {
	return &static{slices.Clone(clusters)}
}

type static struct{ clusters []multicluster.Registration }

func (*static) String() string { return "Static" }

func (s *static) Run(ctx context.Context, registry multicluster.Registry) error {
	names, problems := sets.New[string](), newProblems(registry)
	for n, cluster := range s.clusters {
		if names.Has(cluster.Name) {
			problems.report(fmt.Sprintf("argument %d", n+1),
				errorf(multicluster.ReasonNameConflict, "the name %q is given twice, and the first keeps it; rename one", cluster.Name))
			continue
		}
		names.Insert(cluster.Name)
		registry.Set(cluster)
	}
	registry.Synced()
	<-ctx.Done()
	return nil
}
