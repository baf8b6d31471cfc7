package live

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/core/workqueue"
)

const (
	// diagnosisDelay lets a copy that is only starting become healthy with no request. It is also the least time between two reads of a namespace.
	diagnosisDelay = 2 * time.Second
	// A probe's interval doubles from diagnosisDelay to maxDiagnosisInterval. A new result takes it back to that after runsWhileChanging runs.
	maxDiagnosisInterval = 2 * time.Minute
	runsWhileChanging    = 4
	// diagnosisRate is how many namespaces of one cluster are read in a second.
	diagnosisRate = 5
)

// diagnoserOptions has functions that are called with no lock held, except for busy.
type diagnoserOptions struct {
	member func(cluster string) (client.Reader, error)
	// busy is whether many copies are being written, which comes first.
	busy func() bool
	// changed is told that one of a template's probes has a new result.
	changed func(engine.ID)
	log     *zap.Logger
}

// diagnoser runs probes for as long as they are set, those of one namespace together. It polls, since a watch would hold every Pod of the fleet in memory.
// Each namespace that is being read has a worker, so a cluster that hangs delays no other, and no write. It is safe for concurrent use.
type diagnoser struct {
	diagnoserOptions
	queue *workqueue.Queue[namespaceOnCluster]

	// mu guards the rest, and what changes in it.
	mu        sync.Mutex
	diagnoses map[engine.ID]map[string]*diagnosis // by cluster
	clusters  map[string]*probedCluster
}

type namespaceOnCluster struct{ cluster, namespace string }

type probedCluster struct {
	limiter    *rate.Limiter
	namespaces map[string]*probedNamespace
}

type probedNamespace struct {
	// diagnoses is never empty while the cluster has the namespace.
	diagnoses sets.Set[*diagnosis]
	// due is when it is read next, or zero for never. reserved is whether the limiter has given it that time.
	due      time.Time
	reserved bool
}

// diagnosis is one probe of one copy.
type diagnosis struct {
	causeProbe
	id engine.ID
	// It is to run at due. From earliest on it joins the runs of others, so that a namespace's probes stay together.
	earliest, due time.Time
	runs          int
	result        probeResult
	done, final   bool
}

func newDiagnoser(ctx context.Context, opts diagnoserOptions) *diagnoser {
	d := &diagnoser{diagnoserOptions: opts, diagnoses: map[engine.ID]map[string]*diagnosis{}, clusters: map[string]*probedCluster{}}
	d.queue = workqueue.New(ctx, workqueue.Options{Workers: workqueue.Unlimited}, d.process)
	return d
}

// set replaces a template's probes, which are by cluster. An unchanged one keeps its result.
func (d *diagnoser) set(id engine.ID, probes map[string]causeProbe) {
	d.mu.Lock()
	defer d.mu.Unlock()
	old, next := d.diagnoses[id], make(map[string]*diagnosis, len(probes))
	for name, probe := range probes {
		if next[name] = old[name]; old[name] == nil || !old[name].same(probe) {
			due := time.Now().Add(diagnosisDelay)
			next[name] = &diagnosis{causeProbe: probe, id: id, earliest: due, due: due}
			d.addLocked(name, next[name])
		}
	}
	for name, last := range old {
		if next[name] != last {
			d.removeLocked(name, last)
		}
	}
	if d.diagnoses[id] = next; len(next) == 0 {
		delete(d.diagnoses, id)
	}
}

func (d *diagnoser) addLocked(cluster string, added *diagnosis) {
	if d.clusters[cluster] == nil {
		d.clusters[cluster] = &probedCluster{rate.NewLimiter(diagnosisRate, diagnosisRate), map[string]*probedNamespace{}}
	}
	namespaces, name := d.clusters[cluster].namespaces, added.id.Namespace
	if namespaces[name] == nil {
		namespaces[name] = &probedNamespace{diagnoses: sets.New[*diagnosis]()}
	}
	n := namespaces[name]
	if n.diagnoses.Insert(added); n.due.IsZero() || !n.reserved && added.due.Before(n.due) {
		n.due = added.due
		d.queue.Add(namespaceOnCluster{cluster, name})
	}
}

func (d *diagnoser) removeLocked(cluster string, removed *diagnosis) {
	namespaces := d.clusters[cluster].namespaces
	if namespaces[removed.id.Namespace].diagnoses.Delete(removed).Len() == 0 {
		delete(namespaces, removed.id.Namespace)
	}
	if len(namespaces) == 0 {
		delete(d.clusters, cluster)
	}
}

// result returns the probe's last, if it has had one.
func (d *diagnoser) result(id engine.ID, cluster string, probe causeProbe) (result probeResult, done bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if known := d.diagnoses[id][cluster]; known != nil && known.same(probe) {
		return known.result, known.done
	}
	return result, false
}

func (d *diagnoser) process(ctx context.Context, at namespaceOnCluster) workqueue.Outcome {
	n, due, wait := d.takeDue(at)
	if n == nil {
		return workqueue.Outcome{After: wait}
	}
	member, err := d.member(at.cluster)
	runs := make([]*probeRun, len(due))
	for i, next := range due {
		runs[i] = &probeRun{causeProbe: next.causeProbe, err: err}
	}
	if err == nil {
		runProbes(ctx, member, at.namespace, runs)
	}
	for i, run := range runs {
		if run.err != nil {
			d.log.Debug("Cannot learn why a copy is not healthy", zap.String("cluster", at.cluster), zap.Stringer("template", due[i].id), zap.Error(run.err))
		}
		if d.record(due[i], run) {
			d.changed(due[i].id)
		}
	}
	return workqueue.Outcome{After: d.schedule(n)}
}

// takeDue returns a namespace that is to be read now, and the probes to run. Otherwise it returns how long to wait, or 0 if there is nothing to wait for.
func (d *diagnoser) takeDue(at namespaceOnCluster) (n *probedNamespace, due []*diagnosis, wait time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	cluster, now := d.clusters[at.cluster], time.Now()
	if cluster != nil {
		n = cluster.namespaces[at.namespace]
	}
	switch {
	case n == nil || n.due.IsZero():
		return nil, nil, 0
	case now.Before(n.due):
		return nil, nil, n.due.Sub(now)
	case n.reserved:
	case d.busy() && now.Sub(n.due) < workqueue.DefaultMaxBackoff:
		return nil, nil, diagnosisDelay
	default: // Waiting here would take a goroutine for each namespace.
		if wait = cluster.limiter.ReserveN(now, 1).DelayFrom(now); wait > 0 {
			n.due, n.reserved = now.Add(wait), true
			return nil, nil, wait
		}
	}
	n.reserved = false
	for next := range n.diagnoses {
		if !next.final && !now.Before(next.earliest) {
			due = append(due, next)
		}
	}
	return n, due, 0
}

// record keeps a run's result unless it has failed, and sets the time of the next.
func (d *diagnoser) record(of *diagnosis, run *probeRun) (changed bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if of.runs++; run.err == nil {
		changed = !of.done || of.result != run.result
		of.result, of.done, of.final = run.result, true, run.final
	}
	if changed {
		of.runs = min(of.runs, runsWhileChanging)
	}
	interval := workqueue.Backoff{Min: diagnosisDelay, Max: maxDiagnosisInterval}.Delay(of.runs)
	of.earliest, of.due = time.Now().Add(interval/2), time.Now().Add(interval)
	return changed
}

// schedule returns how long it is until the namespace's next read, or 0 if it needs none.
func (d *diagnoser) schedule(n *probedNamespace) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	n.due = time.Time{}
	for next := range n.diagnoses {
		if !next.final && (n.due.IsZero() || next.due.Before(n.due)) {
			n.due = next.due
		}
	}
	if n.due.IsZero() {
		return 0
	}
	wait := max(time.Until(n.due), diagnosisDelay)
	n.due = time.Now().Add(wait)
	return wait
}
