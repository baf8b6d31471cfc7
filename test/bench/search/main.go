// Command search measures fleet search beside asking every cluster, beside one request for each document, and beside the core's memory.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/skein/skein/test/bench/internal/harness"
)

// size is that of the fleet. Each cluster sees one of the distinct namespaces.
type size struct{ clusters, objects, distinct int }

func (s size) total() int { return s.clusters * s.objects }

func main() {
	var s size
	flag.IntVar(&s.clusters, "clusters", 100, "how many clusters")
	flag.IntVar(&s.objects, "objects", 1000, "how many objects each has")
	flag.IntVar(&s.distinct, "distinct", 10, "how many clusters differ from each other")
	flag.Parse()
	ctrl.SetLogger(logr.Discard())
	if err := run(ctrl.SetupSignalHandler(), s); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, s size) (err error) {
	f, err := startFleet(ctx, s)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Stop()) }()
	machine, err := harness.DescribeMachine(ctx, f.Hub.Config())
	if err != nil {
		return err
	}
	core, err := f.coreHeap(ctx)
	if err != nil {
		return err
	}
	var results table
	err = f.withSearch(ctx, func(ctx context.Context, hub *searchHub) error {
		perObject := func(heap uint64) float64 { return float64(heap) / float64(s.total()) }
		results.add("Live heap for each object, against a loop for each kind", "%.0f B", perObject(hub.heap), perObject(core), 1)
		return errors.Join(f.measureQueries(ctx, &results), f.measureIndexing(ctx, hub, &results))
	})
	fmt.Printf("| Measure | skein | Otherwise | Factor | Bound |\n|---|---|---|---|---|\n%s\n\n%s\n", strings.Join(results.rows, "\n"), machine)
	return errors.Join(err, results.missed)
}

type table struct {
	rows   []string
	missed error
}

// add takes figures of which less is better, and the factor by which skein must be better, or 0.
func (t *table) add(measure, format string, skein, otherwise, bound float64) {
	factor, required := otherwise/skein, "none"
	if bound > 0 {
		required = fmt.Sprint("≥ ", bound)
	}
	if factor < bound {
		t.missed = errors.Join(t.missed, fmt.Errorf("%s: the factor is %.3g, and the bound %v", measure, factor, bound))
	}
	row := fmt.Sprintf("| %s | "+format+" | "+format+" | %.3g | %s |", measure, skein, otherwise, factor, required)
	log.Print(row)
	t.rows = append(t.rows, row)
}

func timed(fn func() error) (time.Duration, error) {
	began := time.Now()
	err := fn()
	return time.Since(began), err
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}
