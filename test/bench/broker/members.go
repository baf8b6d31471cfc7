package main

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/skein/skein/test/bench/broker/member"
	"github.com/skein/skein/test/bench/internal/harness"
	"github.com/skein/skein/test/bench/internal/report"
)

type process = harness.Process[member.Setup, member.Request, member.Reply]

// members are a trial's two processes, by cluster ID.
type members map[string]process

// withMembers runs fresh processes, whose syncers wait for [trial.start].
func (t *trial) withMembers(ctx context.Context, use func(context.Context, members) error) error {
	binary := filepath.Join(t.binaries, "admiral")
	if t.subject == report.Skein {
		binary = filepath.Join(t.binaries, "skein")
	}
	return harness.WithProcess(ctx, binary, t.env, harness.ProcessTimeout, func(ctx context.Context, first process) error {
		return harness.WithProcess(ctx, binary, t.env, harness.ProcessTimeout, func(ctx context.Context, second process) error {
			return use(ctx, members{exporter: first, importer: second})
		})
	})
}

// limited is the set-up with the client limit that all subjects share.
func (t *trial) limited() member.Setup { return member.Setup{QPS: float32(t.qps), Burst: t.qps} }

// start completes setup for each member, and starts both syncers at once.
func (t *trial) start(ctx context.Context, m members, setup member.Setup) error {
	clusters := t.servers.Members()
	return harness.InParallel(ctx, len(clusters), len(clusters), func(_ context.Context, n int) error {
		own := setup
		own.ClusterID, own.Namespace, own.Tuned = clusters[n].Name, t.namespace, t.subject == report.Tuned
		var localErr, brokerErr error
		own.LocalKubeconfig, localErr = harness.Kubeconfig(clusters[n])
		own.BrokerKubeconfig, brokerErr = harness.Kubeconfig(t.servers.Hub)
		if err := errors.Join(localErr, brokerErr); err != nil {
			return err
		}
		_, err := m[own.ClusterID].SetUp(own)
		return err
	})
}

// usage returns the requests of both members since their start, and the memory of the larger.
func (m members) usage() (report.Sample, error) {
	sample := report.Sample{}
	for _, p := range m {
		reply, err := p.Ask(member.Request{})
		if err != nil {
			return nil, err
		}
		sample[report.Reads] += float64(reply.Reads)
		sample[report.Writes] += float64(reply.Writes)
		sample[report.Heap] = max(sample[report.Heap], float64(reply.LiveHeap))
		sample[report.PeakRSS] = max(sample[report.PeakRSS], float64(reply.PeakRSS))
	}
	return sample, nil
}
