package kinds

import (
	"cmp"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/skein/skein/internal/kube/content"
	"github.com/skein/skein/internal/util/redact"
)

// jobStatus follows the API server's rules for Jobs: a terminal condition is final, startTime is fixed, succeeded and failed never decrease,
// and a finished Job has a startTime, no active Pods, and SuccessCriteriaMet or FailureTarget.
func jobStatus(r statusInputs) content.Fields {
	stored := r.template.at("status")
	for _, terminal := range []batchv1.JobConditionType{batchv1.JobComplete, batchv1.JobFailed, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget} {
		if trueCondition(stored, string(terminal)).present() {
			return r.stored()
		}
	}

	status := content.Fields{}
	for _, key := range []string{"succeeded", "failed"} {
		setUnlessZero(status, key, max(r.sum(key), int64(stored.at(key).count())))
	}
	start := stored.at("startTime").time()
	if starts := r.times("startTime"); start.IsZero() && len(starts) > 0 {
		start = starts[0]
	}

	created := r.template.at("metadata", "creationTimestamp").time()
	failures, completions := r.conditions(batchv1.JobFailed), r.conditions(batchv1.JobComplete)
	switch {
	case len(failures) > 0:
		end := cmp.Or(failures[0].at("lastTransitionTime").time(), start, created)
		start = cmp.Or(start, end)
		status["conditions"] = terminalConditions(failures[0], end, batchv1.JobFailureTarget, batchv1.JobFailed)
	case len(completions) > 0 && len(completions) == len(r.copies):
		// Members' clocks differ, and the end may not come before the start.
		end := cmp.Or(slices.MaxFunc(append(r.times("completionTime"), start), time.Time.Compare), created)
		start = cmp.Or(start, end)
		status["completionTime"] = timestamp(end)
		status["conditions"] = terminalConditions(completions[0], end, batchv1.JobSuccessCriteriaMet, batchv1.JobComplete)
	default:
		setUnlessZero(status, "active", r.sum("active"))
		setUnlessZero(status, "ready", min(r.sum("ready"), r.sum("active")))
	}
	if !start.IsZero() {
		status["startTime"] = timestamp(start)
	}
	return status
}

// conditions returns the condition of each copy in which it is true.
func (r statusInputs) conditions(conditionType batchv1.JobConditionType) []field {
	var conditions []field
	for _, live := range r.copies {
		if condition := trueCondition(live.at("status"), string(conditionType)); condition.present() {
			conditions = append(conditions, condition)
		}
	}
	return conditions
}

func terminalConditions(cause field, at time.Time, types ...batchv1.JobConditionType) []any {
	var conditions []any
	for _, conditionType := range types {
		condition := content.Fields{
			"type": string(conditionType), "status": "True",
			"lastProbeTime": timestamp(at), "lastTransitionTime": timestamp(at),
		}
		for _, key := range []string{"reason", "message"} {
			if text := redact.Message(cause.at(key).text()); text != "" {
				condition[key] = text
			}
		}
		conditions = append(conditions, condition)
	}
	return conditions
}
