package main

import (
	"context"
	"fmt"
	"log"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/test/bench/internal/protocol"
	"github.com/skein/skein/test/bench/internal/report"
)

// fewObjects is how many a cluster has that can share little between them.
const fewObjects = 5

var (
	heapBounds = report.Bounds{Default: 0.2, Tuned: 0.25}
	peakBounds = report.Bounds{Default: 0.3, Tuned: 0.35}
	cpuBounds  = report.Bounds{Default: 1.25, Tuned: 1.25}
)

func formName(form protocol.Form, variant string) string {
	return fmt.Sprintf("form-%s-%s", form, variant)
}

// planForms gives the cost of an object in each form, on each list path, and in clusters that have few.
func planForms(z sizes) plan {
	var p plan
	for _, each := range []struct {
		form, writtenAs protocol.Form
		label           string
		few             bool
	}{
		{protocol.BuiltIn, protocol.BuiltIn, "Built-in", true},
		{protocol.Custom, protocol.Custom, "Custom, typed", true},
		{protocol.Protobuf, protocol.Protobuf, "Custom, protobuf-backed", false},
		{protocol.Unstructured, protocol.Custom, "Unstructured", false},
	} {
		f := fleet{family: string(each.writtenAs), form: each.form, clusters: z.formClusters, objects: z.formObjects, namespaces: 1}
		for _, path := range []listPath{streamed, plain} {
			s := scenario{name: formName(each.form, string(path)), fleet: f, path: path, measure: measureForm}
			if each.form != protocol.BuiltIn && path == streamed { // These are slow, and far from their bounds.
				s = s.once()
			}
			row := func(metric report.Metric, bounds report.Bounds) report.Row {
				return report.Row{Label: fmt.Sprintf("%s, %s lists: %s per object", each.label, path, metric), Scenario: s.name, Metric: metric, Bounds: bounds}
			}
			p.scenarios = append(p.scenarios, s)
			p.layout.Bounded = append(p.layout.Bounded, row(report.Heap, heapBounds), row(report.PeakRSS, peakBounds), row(report.SyncCPU, cpuBounds))
		}
		if each.few {
			f = fleet{family: f.family + "-few", form: each.form, clusters: z.clusters, objects: fewObjects}
			s := scenario{name: formName(each.form, "few"), fleet: f, measure: measureFew}.once()
			p.scenarios = append(p.scenarios, s)
			p.layout.Details = append(p.layout.Details, report.Row{
				Label: fmt.Sprintf("%s, %s: %s per object", each.label, f.describe(), report.Heap), Scenario: s.name, Metric: report.Heap,
			})
		}
	}
	return p
}

func formsNote(z sizes) string {
	return fmt.Sprintf("A figure per object is net of the same process on as many empty clusters. On streamed or plain lists, the heap is from one cluster\n"+
		"of %s different objects, and the peak and the CPU time from %d clusters that all see those same objects. skein shares nothing between clusters.",
		humanize.Comma(int64(z.formObjects)), z.formClusters)
}

// measureForm takes the heap from one cluster, in which all objects differ, and the rest from the whole fleet.
func measureForm(ctx context.Context, t trial) (report.Sample, error) {
	one, err := t.perObject(ctx, t.scenario.fleet.withClusters(1))
	if err != nil {
		return nil, err
	}
	all := one
	if t.scenario.fleet.clusters > 1 {
		all, err = t.perObject(ctx, t.scenario.fleet)
	}
	return report.Sample{report.Heap: one[report.Heap], report.PeakRSS: all[report.PeakRSS], report.SyncCPU: all[report.SyncCPU]}, err
}

// measureFew runs its two processes at once, since the peer mostly waits and the heap does not depend on timing.
func measureFew(ctx context.Context, t trial) (report.Sample, error) {
	f := t.scenario.fleet
	// Preparing is not safe beside another process's start.
	if err := t.servers.prepare(ctx, f.withObjects(0)); err != nil {
		return nil, err
	}
	var empty, full report.Sample
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		empty, err = t.weigh(ctx, f.withObjects(0))
		return err
	})
	group.Go(func() (err error) {
		full, err = t.weigh(ctx, f)
		return err
	})
	err := group.Wait()
	return report.Sample{report.Heap: (full[report.Heap] - empty[report.Heap]) / float64(f.clusters*f.objects)}, err
}

// baseline identifies a process on empty clusters, which is measured once for all rounds.
type baseline struct {
	scenario string
	subject  report.Subject
	clusters int
}

// perObject gives what each object of f adds to a process on as many empty clusters.
func (t trial) perObject(ctx context.Context, f fleet) (_ report.Sample, err error) {
	key := baseline{t.scenario.name, t.subject, f.clusters}
	empty, known := t.baselines[key]
	if !known {
		if empty, err = t.weigh(ctx, f.withObjects(0)); err != nil {
			return nil, err
		}
		t.baselines[key] = empty
	}
	full, err := t.weighOnPath(ctx, f)
	if err != nil {
		return nil, err
	}
	log.Printf("  %s on %d × %d: %s; empty: %s", t.subject, f.clusters, f.objects, full, empty)
	sample := report.Sample{}
	for metric := range full {
		sample[metric] = (full[metric] - empty[metric]) / float64(f.clusters*f.objects)
	}
	return sample, nil
}

// weighOnPath fails if the subject did not take the scenario's list path.
func (t trial) weighOnPath(ctx context.Context, f fleet) (report.Sample, error) {
	before, err := t.servers.readsOf(ctx, f.form.Kind())
	if err != nil {
		return nil, err
	}
	sample, err := t.weigh(ctx, f)
	if err != nil {
		return nil, err
	}
	after, err := t.servers.readsOf(ctx, f.form.Kind())
	if err != nil {
		return nil, err
	}
	return sample, t.scenario.path.check(after.since(before), f.clusters)
}
