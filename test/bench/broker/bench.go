package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"slices"

	"github.com/skein/skein/pkg/fleettest"
	"github.com/skein/skein/test/bench/internal/report"
)

// bench runs the measured libraries in turn.
type bench struct {
	options
	// The hub of servers is the broker.
	servers *fleettest.Fleet
	// binaries is the folder of the subjects' programs.
	binaries string
	// env is for the subjects. It lacks what was set for the servers.
	env []string
}

func (b *bench) run(ctx context.Context, s scenario, results report.Results) error {
	for number := range b.rounds {
		subjects := slices.DeleteFunc(report.InTurn(number), func(subject report.Subject) bool {
			return !s.runs(subject, number) || subject == report.Default && b.skipDefault
		})
		measured, err := s.measure(ctx, b, subjects)
		if err != nil {
			return fmt.Errorf("%s, round %d: %w", s.name, number+1, err)
		}
		rounds := map[string]report.Round{}
		for _, subject := range subjects {
			for _, name := range slices.Sorted(maps.Keys(measured[subject])) {
				if rounds[name] == nil {
					rounds[name] = report.Round{}
					results[name] = append(results[name], rounds[name])
				}
				rounds[name][subject] = measured[subject][name]
				log.Printf("%s, round %d, %s: %s", name, number+1, subject, measured[subject][name])
			}
		}
	}
	return nil
}

// oneByOne measures each subject alone.
func oneByOne(measure func(context.Context, *trial) (samples, error)) measureRound {
	return func(ctx context.Context, b *bench, subjects []report.Subject) (map[report.Subject]samples, error) {
		measured := map[report.Subject]samples{}
		for _, subject := range subjects {
			t, err := b.newTrial(ctx, subject)
			if err != nil {
				return nil, err
			}
			if measured[subject], err = measure(ctx, t); err != nil {
				return nil, fmt.Errorf("%s: %w", subject, err)
			}
		}
		return measured, nil
	}
}
