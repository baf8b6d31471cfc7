package kinds

import (
	"encoding/base64"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein/skein/internal/kube/content"
)

// WithDefaults returns a copy of obj with the fields that kube-apiserver fills in, or obj itself if they are not known for its kind.
func WithDefaults(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if !DefaultsKnown(obj) {
		return obj
	}
	obj = obj.DeepCopy()
	defaults[kindOf(obj)](obj.Object)
	return obj
}

// DefaultsKnown reports whether WithDefaults knows the kind.
func DefaultsKnown(obj *unstructured.Unstructured) bool {
	gvk := obj.GroupVersionKind()
	return gvk.Version == "v1" && defaults[gvk.GroupKind()] != nil
}

// MayBeFilledIn reports whether a server may fill in the field at a JSON pointer, although WithDefaults does not.
func MayBeFilledIn(obj *unstructured.Unstructured, pointer string) bool {
	// These are old volume drivers, and fields behind feature gates. The others depend on a cluster's own settings.
	keys := []string{"azureDisk", "iscsi", "rbd", "scaleIO", "fileKeyRef", "pullPolicy"}
	switch kindOf(obj) {
	case service:
		keys = []string{"ipFamilies", "ipFamilyPolicy", "nodePort"}
	case statefulSet:
		keys = append(keys, "maxUnavailable")
	case pod:
		keys = append(keys, "imagePullSecrets", "priorityClassName", "serviceAccount", "serviceAccountName", "tolerations")
	}
	return !DefaultsKnown(obj) || slices.ContainsFunc(strings.Split(pointer, "/"), func(key string) bool { return slices.Contains(keys, key) })
}

var defaults = map[schema.GroupKind]defaulter{
	configMap: all(),
	secret:    all(set("type", "Opaque"), mergeStringData),
	service: always("spec",
		set("type", "ClusterIP"), set("sessionAffinity", "None"),
		in("ports", set("protocol", "TCP"), from("targetPort", "port")),
		when("sessionAffinity", "ClientIP", always("sessionAffinityConfig", always("clientIP", number("timeoutSeconds", 10800)))),
		when("type", "ClusterIP NodePort LoadBalancer", set("internalTrafficPolicy", "Cluster")),
		when("type", "NodePort LoadBalancer", set("externalTrafficPolicy", "Cluster")),
		when("type", "ClusterIP", with("externalIPs", set("externalTrafficPolicy", "Cluster"))),
		when("type", "LoadBalancer", set("allocateLoadBalancerNodePorts", true)),
	),
	pod:        in("spec", podSpecDefaults, set("enableServiceLinks", true), in("containers initContainers", in("resources", requestLimits)), useHostPorts),
	replicaSet: in("spec", podTemplateDefaults, number("replicas", 1)),
	deployment: in("spec", podTemplateDefaults,
		number("replicas", 1), number("revisionHistoryLimit", 10), number("progressDeadlineSeconds", 600),
		rollingUpdate("strategy", set("maxUnavailable", "25%"), set("maxSurge", "25%")),
	),
	daemonSet: in("spec", podTemplateDefaults,
		number("revisionHistoryLimit", 10), rollingUpdate("updateStrategy", number("maxUnavailable", 1), number("maxSurge", 0)),
	),
	statefulSet: in("spec", podTemplateDefaults,
		number("replicas", 1), number("revisionHistoryLimit", 10), set("podManagementPolicy", "OrderedReady"), set("serviceName", ""),
		always("updateStrategy",
			without("type", set("type", "RollingUpdate"), always("rollingUpdate")),
			when("type", "RollingUpdate", in("rollingUpdate", number("partition", 0))),
		),
		always("persistentVolumeClaimRetentionPolicy", set("whenDeleted", "Retain"), set("whenScaled", "Retain")),
		in("volumeClaimTemplates", claimDefaults, set("apiVersion", "v1"), set("kind", "PersistentVolumeClaim"), always("status", set("phase", "Pending"))),
	),
	job: all(takePodLabels, in("spec", podTemplateDefaults,
		without("parallelism", number("completions", 1)), number("parallelism", 1),
		with("backoffLimitPerIndex", number("backoffLimit", math.MaxInt32)), number("backoffLimit", 6),
		with("podFailurePolicy", set("podReplacementPolicy", "Failed")), set("podReplacementPolicy", "TerminatingOrFailed"),
		in("podFailurePolicy", in("rules", in("onPodConditions", set("status", "True")))),
		set("completionMode", "NonIndexed"), set("manualSelector", false), set("suspend", false),
	)),
	cronJob: in("spec",
		set("concurrencyPolicy", "Allow"), set("suspend", false), number("successfulJobsHistoryLimit", 3), number("failedJobsHistoryLimit", 1),
		in("jobTemplate", always("metadata"), in("spec", podTemplateDefaults)),
	),
}

var (
	podTemplateDefaults = in("template", always("metadata"), in("spec", podSpecDefaults))
	podSpecDefaults     = all(
		set("dnsPolicy", "ClusterFirst"), set("restartPolicy", "Always"), set("schedulerName", "default-scheduler"),
		number("terminationGracePeriodSeconds", 30), always("securityContext"),
		from("serviceAccountName", "serviceAccount"), from("serviceAccount", "serviceAccountName"),
		in("containers initContainers",
			setPullPolicy, always("resources"),
			set("terminationMessagePath", "/dev/termination-log"), set("terminationMessagePolicy", "File"),
			in("ports", set("protocol", "TCP")),
			in("env", in("valueFrom", fieldRefDefaults)),
			in("lifecycle", in("postStart preStop", httpGetDefaults)),
			in("livenessProbe readinessProbe startupProbe", httpGetDefaults, in("grpc", set("service", "")),
				number("timeoutSeconds", 1), number("periodSeconds", 10), number("successThreshold", 1), number("failureThreshold", 3)),
		),
		in("volumes",
			emptyDirIfNoSource,
			in("configMap downwardAPI projected secret", number("defaultMode", 0o644)),
			in("downwardAPI", in("items", fieldRefDefaults)),
			in("projected", in("sources", in("downwardAPI", in("items", fieldRefDefaults)), in("serviceAccountToken", number("expirationSeconds", 3600)))),
			in("hostPath", set("type", "")),
			in("ephemeral", in("volumeClaimTemplate", claimDefaults)),
		),
	)
	fieldRefDefaults = all(in("fieldRef", set("apiVersion", "v1")), in("resourceFieldRef", set("divisor", "0")))
	httpGetDefaults  = in("httpGet", set("path", "/"), set("scheme", "HTTP"))
	claimDefaults    = all(always("metadata"), in("spec", set("volumeMode", "Filesystem")))
)

// A defaulter fills in what one JSON object lacks. It leaves a value of the wrong type alone.
type defaulter func(content.Fields)

func all(each ...defaulter) defaulter {
	return func(fields content.Fields) {
		for _, fill := range each {
			fill(fields)
		}
	}
}

func unset(value any) bool { return value == nil || value == "" }

func fill(fields content.Fields, key string, value any) {
	if unset(fields[key]) {
		fields[key] = value
	}
}

func set[T string | bool | int64](key string, value T) defaulter {
	return func(fields content.Fields) { fill(fields, key, value) }
}

func number(key string, value int64) defaulter { return set(key, value) }

// from gives a field the value of another.
func from(key, other string) defaulter {
	return with(other, func(fields content.Fields) { fill(fields, key, fields[other]) })
}

// in runs on the object, or on each item of the list, under each of the keys. They are separated by spaces.
func in(keys string, each ...defaulter) defaulter {
	split, inner := strings.Fields(keys), all(each...)
	return func(fields content.Fields) {
		for _, key := range split {
			items, isList := fields[key].([]any)
			if !isList {
				items = []any{fields[key]}
			}
			for _, item := range items {
				if object, ok := item.(content.Fields); ok {
					inner(object)
				}
			}
		}
	}
}

// always is in, for an object that is made if it is absent.
func always(key string, each ...defaulter) defaulter {
	return all(func(fields content.Fields) { fill(fields, key, content.Fields{}) }, in(key, each...))
}

func onlyIf(key string, holds func(value any) bool, each []defaulter) defaulter {
	inner := all(each...)
	return func(fields content.Fields) {
		if holds(fields[key]) {
			inner(fields)
		}
	}
}

// when runs if a field has one of the values, which are separated by spaces.
func when(key, values string, each ...defaulter) defaulter {
	split := strings.Fields(values)
	return onlyIf(key, func(value any) bool { return slices.ContainsFunc(split, func(one string) bool { return value == one }) }, each)
}

func with(key string, each ...defaulter) defaulter {
	return onlyIf(key, func(value any) bool { return !unset(value) }, each)
}

func without(key string, each ...defaulter) defaulter { return onlyIf(key, unset, each) }

func rollingUpdate(key string, each ...defaulter) defaulter {
	return always(key, set("type", "RollingUpdate"), when("type", "RollingUpdate", always("rollingUpdate", each...)))
}

func setPullPolicy(container content.Fields) {
	image, _ := container["image"].(string)
	name, _, hasDigest := strings.Cut(image, "@")
	if _, tag, hasTag := strings.Cut(name[strings.LastIndexByte(name, '/')+1:], ":"); tag == "latest" || image != "" && !hasTag && !hasDigest {
		fill(container, "imagePullPolicy", "Always")
	}
	fill(container, "imagePullPolicy", "IfNotPresent")
}

func emptyDirIfNoSource(volume content.Fields) {
	if len(volume) == 1 {
		volume["emptyDir"] = content.Fields{}
	}
}

func requestLimits(resources content.Fields) {
	if requests := maps.Clone(content.Map(resources, "limits")); len(requests) > 0 {
		maps.Copy(requests, content.Map(resources, "requests"))
		resources["requests"] = requests
	}
}

func useHostPorts(spec content.Fields) {
	if spec["hostNetwork"] == true {
		in("containers initContainers", in("ports", from("hostPort", "containerPort")))(spec)
	}
}

func takePodLabels(root content.Fields) {
	metadata, labels := content.Map(root, "metadata"), content.Map(root, "spec", "template", "metadata", "labels")
	if metadata != nil && len(labels) > 0 && len(content.Map(metadata, "labels")) == 0 {
		metadata["labels"] = maps.Clone(labels)
	}
}

func mergeStringData(root content.Fields) {
	texts, data := content.Map(root, "stringData"), content.Fields{}
	maps.Copy(data, content.Map(root, "data"))
	for key, value := range texts {
		text, ok := value.(string)
		if !ok {
			return
		}
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	if len(texts) > 0 {
		root["data"] = data
		delete(root, "stringData")
	}
}
