package kinds

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	quota "k8s.io/apiserver/pkg/quota/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/skein/skein/internal/kube/content"
)

// Workload is the replicas and the requests that scheduling needs to know of a template.
type Workload struct {
	Replicas int32
	// Request is that of one replica, without "pods".
	Request corev1.ResourceList
	// Path is where a custom kind has its replicas, such as ".spec.replicas".
	Path string
}

// WorkloadOf returns nil for an object without replicas. scalePath is that of a custom kind's scale subresource, if it has one.
func WorkloadOf(obj *unstructured.Unstructured, scalePath string) (*Workload, error) {
	root, gk := read(obj), kindOf(obj)
	pods, replicas, path := podSpecs(root, gk), int32(1), ""
	switch gk {
	case deployment, replicaSet, statefulSet:
		replicas = root.at("spec", "replicas").countOr(1)
	case job:
		parallelism := root.at("spec", "parallelism").countOr(1)
		replicas = min(parallelism, root.at("spec", "completions").countOr(parallelism))
	case pod:
	default:
		if path = scalePath; path == "" && len(pods) > 0 {
			path = defaultReplicasPath
		}
		if !Custom(gk) || path == "" || !root.at(splitPath(path)...).present() {
			return nil, nil
		}
		replicas = root.at(splitPath(path)...).count()
	}
	request := requestOf(pods)
	if err := root.err(); err != nil {
		return nil, err
	}
	return &Workload{Replicas: replicas, Request: request, Path: path}, nil
}

// requestOf returns the request of one replica, which has one Pod of each Pod template.
func requestOf(pods []field) corev1.ResourceList {
	if len(pods) == 0 {
		return nil
	}
	request := podRequest(pods[0])
	for _, podSpec := range pods[1:] {
		request = quota.Add(request, podRequest(podSpec))
	}
	return request
}

func podRequest(podSpec field) corev1.ResourceList {
	sized := &corev1.Pod{Spec: corev1.PodSpec{
		Containers:     sizedContainers(podSpec.at("containers")),
		InitContainers: sizedContainers(podSpec.at("initContainers")),
		Overhead:       resourceList(podSpec.at("overhead")),
	}}
	if whole := podSpec.at("resources"); whole.present() {
		// As in the API server's defaulting, the Pod's limit is used as its request only for resources that no container requests.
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

// SetReplicas sets what WorkloadOf reads. path is the Workload's.
func SetReplicas(obj *unstructured.Unstructured, path string, replicas int32) {
	switch kindOf(obj) {
	case deployment, replicaSet, statefulSet:
		setInSpec(obj, "replicas", int64(replicas))
	case job:
		setInSpec(obj, "parallelism", int64(replicas))
	default:
		keys := splitPath(path)
		if parent := content.Map(obj.Object, keys[:len(keys)-1]...); path != "" && parent != nil {
			parent[keys[len(keys)-1]] = int64(replicas)
		}
	}
}

// ReplicasField returns the keys of the field that SetReplicas sets, or nil if the kind has none. path is the Workload's.
func ReplicasField(gk schema.GroupKind, path string) []string {
	switch {
	case gk == deployment, gk == replicaSet, gk == statefulSet:
		return []string{"spec", "replicas"}
	case gk == job:
		return []string{"spec", "parallelism"}
	case path != "":
		return splitPath(path)
	default:
		return nil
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
