package policy_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	complete = `.status.conditions[?(@.type=="Complete")].status`
	shares   = ".spec['parallelism','completions']"
)

// finish does what a member's Job controller would.
func (p place) finish() {
	p.r.Helper()
	const at = `"2030-01-01T00:00:00Z"`
	p.patch("Job/a", `{"status":{"startTime":`+at+`,"completionTime":`+at+`,"succeeded":1,"conditions":[{"type":"SuccessCriteriaMet","status":"True"},{"type":"Complete","status":"True"}]}}`)
}

func TestAJobThatHasEndedNeverRunsAgain(t *testing.T) {
	r := newRig(t)
	r.hub.apply(propagation("p", only("$east"), "Job"), job("a", ""))
	r.awaitStates("a.job.batch", "east Placed Applied")

	// It ends unseen, and all that would move it comes at once.
	r.restart(os.Kill, func() {
		r.east.finish()
		r.hub.apply(propagation("p", only("$west"), "Job"))
		r.hub.patch("KubernetesCluster/$east", drain)
	})
	r.hub.await("Job/a", complete, "True")
	r.east.delete("Job/a")
	r.east.leave()
	r.awaitStates("a.job.batch", "east Removing Unreachable")
	r.hub.has("Placement/a.job.batch", condition("Scheduled", "reason"), "Finished")
	assert.Equal(t, absent, r.east.field(t, "Job/a", uid))
	r.west.has("Job/a", uid, absent)

	r.hub.delete("Job/a")
	r.hub.apply(job("a", ""))
	r.west.await("Job/a", ".metadata.name", "a")
}

func TestTheSharesOfAJobsCompletionsAreFixed(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(propagation("p", weighted, "Job"), job("a", "parallelism: 3, completions: 9,"))
	r.awaitAll("Job/a", shares, "1 3", "2 6", absent)
	r.hub.patch("KubernetesCluster/$east", drain)
	r.hub.awaitPart("Placement/a.job.batch", condition("Scheduled", "message"), "its 3 completions on $east")
	r.west.finish()
	r.hub.await("Job/a", ".status.succeeded", "1")
	r.hub.has("Job/a", complete, "")

	r.hub.apply(propagation("p", "placement: {$ours, replicaScheduling: {}}", "Job"))
	r.awaitAll("Job/a", shares, absent, "2 6", "1 3")
	r.hub.has("Job/a", complete, "")
	r.north.finish()
	r.hub.await("Job/a", complete, "True")
}

func TestAnIndexedJobGoesWholeToOneCluster(t *testing.T) {
	r := newParallelRig(t)
	r.hub.apply(propagation("p", weighted, "Job"), job("a", "parallelism: 4, completions: 10, completionMode: Indexed,"))
	r.awaitStates("a.job.batch", "west Placed Applied")
	r.awaitAll("Job/a", shares, absent, "4 10", absent)
}
