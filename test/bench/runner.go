package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"time"

	"github.com/skein/skein/test/bench/internal/report"
)

const usualRounds = 3

// runner gives the subjects their turns.
type runner struct {
	servers *servers
	// binaries and profiles are folders.
	binaries, profiles string
	// env is for the subjects. It lacks what was set for the servers.
	env []string
	// rounds, if set, replaces each scenario's own number.
	rounds int
	// window is how long a noisy cluster's hooks stay slow while the quiet one is written to.
	window time.Duration
	// hookTime is how long a hook takes on the flooded cluster.
	hookTime time.Duration
	// patient runs the default peer even where that takes minutes.
	patient bool
	eager   bool
	// alone leaves the peer out.
	alone     bool
	baselines map[baseline]report.Sample
}

// run adds to results as they come, so that a failure does not lose the earlier scenarios.
func (r *runner) run(ctx context.Context, scenarios []scenario, results report.Results) error {
	for _, s := range scenarios {
		if err := r.servers.prepare(ctx, s.fleet); err != nil {
			return fmt.Errorf("preparing %s: %w", s.name, err)
		}
		rounds := usualRounds
		if s.oneRound {
			rounds = 1
		}
		for number := range cmp.Or(r.rounds, rounds) {
			round, err := r.runRound(ctx, s, number)
			if err != nil {
				return err
			}
			results[s.name] = append(results[s.name], round)
		}
	}
	return nil
}

func (r *runner) takesPart(subject report.Subject, s scenario) bool {
	if r.alone || s.alone {
		return subject == report.Skein
	}
	return subject != report.Default || !s.slowByDefault || r.patient
}

func (r *runner) runRound(ctx context.Context, s scenario, number int) (report.Round, error) {
	round := report.Round{}
	for _, subject := range report.InTurn(number) {
		if !r.takesPart(subject, s) {
			continue
		}
		if s.collect {
			if err := r.servers.collectGarbage(ctx); err != nil {
				return nil, fmt.Errorf("%s: %w", s.name, err)
			}
		}
		sample, err := s.measure(ctx, trial{runner: r, scenario: s, subject: subject})
		if err != nil {
			return nil, fmt.Errorf("%s, round %d, %s: %w", s.name, number+1, subject, err)
		}
		log.Printf("%s, round %d, %s: %s", s.name, number+1, subject, sample)
		round[subject] = sample
	}
	return round, nil
}
