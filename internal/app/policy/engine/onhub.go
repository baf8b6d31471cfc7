package engine

import (
	"errors"
	"fmt"
	"time"

	placement "github.com/skein/skein/api/placement/v1alpha1"
	"github.com/skein/skein/internal/app/policy/kinds"
)

// FieldManager is the name under which API servers record the policy controller's writes.
const FieldManager = "skein-policy"

// ProbeJob names the suspended Job, beside the cluster Secrets, that gets a status if the hub has a Job controller.
const ProbeJob = "skein-probe"

// Hub says whether the hub itself runs the workloads of a namespace. The zero value means that it does not.
type Hub struct {
	// Label is the namespace's placement.TemplatesLabel.
	Label string
	// RunsJobs is whether the hub has a Job controller, and no quota keeps its Pods out.
	RunsJobs bool
	// KnownAt is the time from which RunsJobs can be relied on.
	KnownAt time.Time
}

// SetHub sets what later decisions in the namespace assume about the hub.
func (w *State) SetHub(namespace string, hub Hub) {
	if w.hubs[namespace] = hub; hub == (Hub{}) {
		delete(w.hubs, namespace)
	}
}

const hubRemedy = "label its namespace " + placement.TemplatesLabel + "=" + placement.TemplatesOnly +
	" to keep Pods off the hub, or " + placement.TemplatesLabel + "=" + placement.TemplatesRun + " to run it in both places"

func (d *decider) hasPodsOnHub() bool {
	return kinds.ShowsPods(d.template.Unstructured) && kinds.StatusWriter(d.template.Unstructured, FieldManager) != ""
}

// keptOnHub returns an error if a Job or a CronJob must not be sent to more clusters, because the hub may run it too.
func (d *decider) keptOnHub() (reason string, err error) {
	switch hub := d.hub; {
	case !kinds.IsBatch(d.id.GroupKind) || hub.Label == placement.TemplatesRun:
		return "", nil
	case d.runsOnce && d.hasPodsOnHub():
		return ReasonRunsOnHub, fmt.Errorf("the hub has started it, so it is not sent on; %s, and for the first make the Job again", hubRemedy)
	case hub.RunsJobs || hub.Label != placement.TemplatesOnly && d.hasPodsOnHub():
		return ReasonRunsOnHub, errors.New("the hub runs it too, so it is not sent on; " + hubRemedy)
	case hub.KnownAt.After(d.now):
		d.recheckAt(hub.KnownAt)
		return ReasonChecking, errors.New("it is sent in a few seconds, unless the hub turns out to run it too")
	default:
		return "", nil
	}
}

// noteHubPods reports a workload that runs on the hub as well as on the members.
func (d *decider) noteHubPods() {
	hub := d.hub
	switch {
	case hub.Label == placement.TemplatesRun || !runsPods(d.id, d.Status) || len(d.copies) == 0:
	case hub.Label == placement.TemplatesOnly && d.hasPodsOnHub():
		d.note("the hub may have Pods of it from before its namespace was labelled; once deleted, they do not come back")
	case hub.Label != placement.TemplatesOnly && (d.hasPodsOnHub() || hub.RunsJobs && kinds.IsBatch(d.id.GroupKind)):
		d.AlsoOnHub = "it runs on the hub as well as on the members; " + hubRemedy
	}
}
