// Package kinds interprets objects of any kind: their replicas, requests, dependencies, health and status,
// whether they hold data or run once, and which of their fields belong to one cluster.
//
// Objects may have any shape. A function with no error result leaves alone what it cannot read.
package kinds

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	clusterRole           = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}
	configMap             = schema.GroupKind{Kind: "ConfigMap"}
	crd                   = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	resourceQuota         = schema.GroupKind{Kind: "ResourceQuota"}
	cronJob               = schema.GroupKind{Group: "batch", Kind: "CronJob"}
	daemonSet             = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	deployment            = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	endpoints             = schema.GroupKind{Kind: "Endpoints"}
	endpointSlice         = schema.GroupKind{Group: "discovery.k8s.io", Kind: "EndpointSlice"}
	autoscaler            = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	ingress               = schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}
	job                   = schema.GroupKind{Group: "batch", Kind: "Job"}
	namespace             = schema.GroupKind{Kind: "Namespace"}
	node                  = schema.GroupKind{Kind: "Node"}
	volume                = schema.GroupKind{Kind: "PersistentVolume"}
	volumeClaim           = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	pod                   = schema.GroupKind{Kind: "Pod"}
	budget                = schema.GroupKind{Group: "policy", Kind: "PodDisruptionBudget"}
	replicaSet            = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	replicationController = schema.GroupKind{Kind: "ReplicationController"}
	secret                = schema.GroupKind{Kind: "Secret"}
	service               = schema.GroupKind{Kind: "Service"}
	serviceAccount        = schema.GroupKind{Kind: "ServiceAccount"}
	statefulSet           = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
)

// rootCA names the ConfigMap that a cluster puts in each of its namespaces.
const rootCA = "kube-root-ca.crt"

// NoPodsQuota names the ResourceQuota with which skein keeps a namespace's Pods off the hub.
const NoPodsQuota = "skein-templates-only"

var containerLists = []string{"containers", "initContainers", "ephemeralContainers"}

func kindOf(obj *unstructured.Unstructured) schema.GroupKind {
	return obj.GroupVersionKind().GroupKind()
}

// PodSpecPath returns nil for a custom kind, and for one that makes no Pods.
func PodSpecPath(gk schema.GroupKind) []string {
	switch gk {
	case pod:
		return []string{"spec"}
	case deployment, replicaSet, statefulSet, daemonSet, job:
		return []string{"spec", "template", "spec"}
	case cronJob:
		return []string{"spec", "jobTemplate", "spec", "template", "spec"}
	}
	return nil
}

// Derived reports whether a cluster's own controllers or skein made obj, which must then never be a template.
func Derived(obj *unstructured.Unstructured) bool {
	switch kindOf(obj) {
	case configMap:
		if obj.GetName() == rootCA {
			return true
		}
	case resourceQuota:
		if obj.GetName() == NoPodsQuota {
			return true
		}
	case service, endpoints, endpointSlice:
		if obj.GetNamespace() == "default" && obj.GetName() == "kubernetes" {
			return true
		}
		// Endpoints have no owner reference, so the label is checked.
		if obj.GetLabels()["endpoints.kubernetes.io/managed-by"] == "endpoint-controller" {
			return true
		}
	}
	return slices.ContainsFunc(read(obj).at("metadata", "ownerReferences").items(), func(owner field) bool {
		switch schema.FromAPIVersionAndKind(owner.at("apiVersion").text(), owner.at("kind").text()).GroupKind() {
		case deployment, replicaSet, replicationController, statefulSet, daemonSet, job, cronJob, service, endpoints, pod, node:
			return owner.at("controller").isTrue()
		}
		return false
	})
}
