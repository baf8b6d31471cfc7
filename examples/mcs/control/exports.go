package control

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/skein/skein/pkg/translate"
)

// export is one cluster's ServiceExport, with the Service of its name there.
type export struct {
	*mcs.ServiceExport
	cluster string
	service *corev1.Service
}

func (e export) setCondition(kind mcs.ServiceExportConditionType, status metav1.ConditionStatus, reason mcs.ServiceExportConditionReason, message string) {
	condition := mcs.NewServiceExportCondition(kind, status, reason, message)
	condition.ObservedGeneration = e.Generation
	meta.SetStatusCondition(&e.Status.Conditions, condition)
}

// validate sets the condition Valid. An export that is not valid loses the other two.
func (e export) validate(hasService bool) bool {
	switch {
	case !hasService:
		e.setCondition(mcs.ServiceExportConditionValid, metav1.ConditionFalse, mcs.ServiceExportReasonNoService, "There is no Service of this name.")
	case e.service.Spec.Type == corev1.ServiceTypeExternalName:
		e.setCondition(mcs.ServiceExportConditionValid, metav1.ConditionFalse, mcs.ServiceExportReasonInvalidServiceType, "An ExternalName Service cannot be exported.")
	default:
		e.setCondition(mcs.ServiceExportConditionValid, metav1.ConditionTrue, mcs.ServiceExportReasonValid, "")
		return true
	}
	meta.RemoveStatusCondition(&e.Status.Conditions, string(mcs.ServiceExportConditionConflict))
	meta.RemoveStatusCondition(&e.Status.Conditions, string(mcs.ServiceExportConditionReady))
	return false
}

// conflictsAmong returns a reason for each property in which some export differs from the first.
func conflictsAmong(exports []export) (reasons []string) {
	for reason, property := range map[mcs.ServiceExportConditionReason]func(export) any{
		mcs.ServiceExportReasonPortConflict:                  func(e export) any { return portsOf(e.service) },
		mcs.ServiceExportReasonTypeConflict:                  func(e export) any { return isHeadless(e.service) },
		mcs.ServiceExportReasonSessionAffinityConflict:       func(e export) any { return e.service.Spec.SessionAffinity },
		mcs.ServiceExportReasonSessionAffinityConfigConflict: func(e export) any { return e.service.Spec.SessionAffinityConfig },
		mcs.ServiceExportReasonInternalTrafficPolicyConflict: func(e export) any { return e.service.Spec.InternalTrafficPolicy },
		mcs.ServiceExportReasonTrafficDistributionConflict:   func(e export) any { return e.service.Spec.TrafficDistribution },
		mcs.ServiceExportReasonIPFamilyConflict:              func(e export) any { return slices.Sorted(slices.Values(e.service.Spec.IPFamilies)) },
		mcs.ServiceExportReasonLabelsConflict:                func(e export) any { return e.Spec.ExportedLabels },
		mcs.ServiceExportReasonAnnotationsConflict:           func(e export) any { return e.Spec.ExportedAnnotations },
	} {
		if slices.ContainsFunc(exports[1:], func(e export) bool { return !equality.Semantic.DeepEqual(property(e), property(exports[0])) }) {
			reasons = append(reasons, string(reason))
		}
	}
	slices.Sort(reasons)
	return reasons
}

func (e export) setConflict(reasons []string, oldest string) {
	if len(reasons) == 0 {
		e.setCondition(mcs.ServiceExportConditionConflict, metav1.ConditionFalse, mcs.ServiceExportReasonNoConflicts, "")
		return
	}
	e.setCondition(mcs.ServiceExportConditionConflict, metav1.ConditionTrue, mcs.ServiceExportConditionReason(strings.Join(reasons, ",")),
		fmt.Sprintf("The exports disagree. The oldest, in cluster %s, wins.", oldest))
}

func (e export) setReady(unwritten []*translate.OutputError) {
	switch n := slices.IndexFunc(unwritten, func(err *translate.OutputError) bool { return !err.Waiting }); {
	case n >= 0:
		e.setCondition(mcs.ServiceExportConditionReady, metav1.ConditionFalse, mcs.ServiceExportReasonFailed, unwritten[n].Error())
	case len(unwritten) > 0:
		e.setCondition(mcs.ServiceExportConditionReady, metav1.ConditionFalse, mcs.ServiceExportReasonPending, unwritten[0].Error())
	default:
		e.setCondition(mcs.ServiceExportConditionReady, metav1.ConditionTrue, mcs.ServiceExportReasonExported, "")
	}
}
