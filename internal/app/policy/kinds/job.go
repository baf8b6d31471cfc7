package kinds

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/internal/kube/content"
)

// The ways in which an object that runs once ends.
const (
	Complete = string(batchv1.JobComplete)
	Failed   = string(batchv1.JobFailed)
	// OutcomeUnknown is for one that was deleted before its end was seen.
	OutcomeUnknown = "Unknown"
)

// IsBatch reports whether the kind is Job or CronJob, whose work must not be done twice.
func IsBatch(gk schema.GroupKind) bool { return gk == job || gk == cronJob }

// RunsOnce reports whether obj is a Job, or a Pod that is not restarted for ever.
func RunsOnce(obj *unstructured.Unstructured) bool {
	switch kindOf(obj) {
	case job:
		return true
	case pod:
		policy := corev1.RestartPolicy(read(obj).at("spec", "restartPolicy").text())
		return policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure
	}
	return false
}

// Finished returns Complete or Failed for an object that runs once and whose outcome is settled, and otherwise "".
func Finished(obj *unstructured.Unstructured) string {
	if !RunsOnce(obj) {
		return ""
	}
	status := read(obj).at("status")
	has := func(condition batchv1.JobConditionType) bool {
		return trueCondition(status, string(condition)).present()
	}
	switch phase := corev1.PodPhase(status.at("phase").text()); {
	case has(batchv1.JobFailed) || has(batchv1.JobFailureTarget) || phase == corev1.PodFailed:
		return Failed
	case has(batchv1.JobComplete) || has(batchv1.JobSuccessCriteriaMet) || phase == corev1.PodSucceeded:
		return Complete
	}
	return ""
}

// FinishedCopy builds a substitute, for Aggregate, for a copy that has finished and can no longer be read. completions may be nil.
func FinishedCopy(template *unstructured.Unstructured, outcome string, completions *int32) *unstructured.Unstructured {
	if outcome == OutcomeUnknown {
		return nil
	}
	status := content.Fields{"conditions": []any{content.Fields{"type": outcome, "status": "True"}}, "phase": string(corev1.PodFailed)}
	if outcome == Complete {
		status["phase"] = string(corev1.PodSucceeded)
	}
	obj := Strip(template)
	if completions != nil {
		SetCompletions(obj, *completions)
	}
	if count, has := Completions(obj); has && outcome == Complete {
		status["succeeded"] = int64(count)
	}
	obj.Object["status"] = status
	return obj
}

// Indivisible reports whether obj is an Indexed Job. Each copy of one would count its indexes from 0.
func Indivisible(obj *unstructured.Unstructured) bool {
	return kindOf(obj) == job && read(obj).at("spec", "completionMode").text() == string(batchv1.IndexedCompletion)
}

// Completions returns a Job's completions, if it has any.
func Completions(obj *unstructured.Unstructured) (int32, bool) {
	if kindOf(obj) != job {
		return 0, false
	}
	completions := read(obj).at("spec", "completions")
	count := completions.count()
	return count, completions.present() && completions.err() == nil
}

// SetCompletions sets a Job's completions. It does nothing to other kinds.
func SetCompletions(obj *unstructured.Unstructured, completions int32) {
	if kindOf(obj) == job {
		setInSpec(obj, "completions", int64(completions))
	}
}

// CoverCompletions reports whether the copies, of which some may be nil, together have all of a Job's completions.
func CoverCompletions(template *unstructured.Unstructured, copies []*unstructured.Unstructured) bool {
	missing, _ := Completions(template)
	for _, live := range copies {
		if live != nil && missing > 0 {
			share, _ := Completions(live)
			missing -= share
		}
	}
	return missing <= 0
}
