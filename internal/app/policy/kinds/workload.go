package kinds

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/skein/skein/internal/content"
)

// Workload is what placing a template takes.
type Workload struct {
	Replicas int32
	// Request is that of one replica, without "pods".
	Request corev1.ResourceList
}

// WorkloadOf returns nil for a kind without replicas.
func WorkloadOf(obj *unstructured.Unstructured) (*Workload, error) {
	root, gk := read(obj), kindOf(obj)
	replicas := int32(1)
	switch gk {
	case deployment, replicaSet, statefulSet:
		replicas = root.at("spec", "replicas").countOr(1)
	case job:
		parallelism := root.at("spec", "parallelism").countOr(1)
		replicas = min(parallelism, root.at("spec", "completions").countOr(parallelism))
	case pod:
	default:
		return nil, nil
	}
	request := requestOf(root.at(PodSpecPath(gk)...))
	if err := root.err(); err != nil {
		return nil, err
	}
	return &Workload{Replicas: replicas, Request: request}, nil
}

func requestOf(podSpec field) corev1.ResourceList {
	sized := &corev1.Pod{Spec: corev1.PodSpec{
		Containers:     sizedContainers(podSpec.at("containers")),
		InitContainers: sizedContainers(podSpec.at("initContainers")),
		Overhead:       resourceList(podSpec.at("overhead")),
	}}
	if whole := podSpec.at("resources"); whole.present() {
		// As a server defaults it: the Pod's limit stands in only for what no container asks for.
		requests := resourceList(whole.at("limits"))
		for name := range resourcehelper.AggregateContainerRequests(sized, resourcehelper.PodResourcesOptions{}) {
			delete(requests, name)
		}
		maps.Copy(requests, resourceList(whole.at("requests")))
		sized.Spec.Resources = &corev1.ResourceRequirements{Requests: requests}
	}
	request := resourcehelper.PodRequests(sized, resourcehelper.PodResourcesOptions{})
	delete(request, corev1.ResourcePods)
	return request
}

func sizedContainers(list field) []corev1.Container {
	items := list.items()
	containers := make([]corev1.Container, len(items))
	for i, item := range items {
		requests := resourceList(item.at("resources", "limits"))
		maps.Copy(requests, resourceList(item.at("resources", "requests")))
		containers[i].Resources.Requests = requests
		containers[i].RestartPolicy = new(corev1.ContainerRestartPolicy(item.at("restartPolicy").text()))
	}
	return containers
}

func resourceList(quantities field) corev1.ResourceList {
	list := corev1.ResourceList{}
	// In order, so that the same object always gives the same error.
	for _, name := range slices.Sorted(maps.Keys(quantities.object())) {
		list[corev1.ResourceName(name)] = quantities.at(name).quantity()
	}
	return list
}

// SetReplicas sets spec.replicas or a Job's parallelism. It does nothing to other kinds.
func SetReplicas(obj *unstructured.Unstructured, replicas int32) {
	switch kindOf(obj) {
	case deployment, replicaSet, statefulSet:
		setInSpec(obj, "replicas", int64(replicas))
	case job:
		setInSpec(obj, "parallelism", int64(replicas))
	}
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

func setInSpec(obj *unstructured.Unstructured, key string, value any) {
	if obj.Object["spec"] == nil {
		obj.Object["spec"] = content.Fields{}
	}
	if spec := content.Map(obj.Object, "spec"); spec != nil {
		spec[key] = value
	}
}
