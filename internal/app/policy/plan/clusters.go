package plan

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	multicluster "github.com/skein/skein/api/multicluster/v1alpha1"
	"github.com/skein/skein/internal/app/policy/engine"
	"github.com/skein/skein/internal/yaml"
)

func ownClusterKind() schema.GroupVersionKind {
	return multicluster.SchemeGroupVersion.WithKind("KubernetesCluster")
}

func karmadaClusterKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "cluster.karmada.io", Version: "v1alpha1", Kind: "Cluster"}
}

// clusterID is the same for both kinds, since they share their names.
func clusterID(name string) engine.ID {
	return engine.ID{GroupKind: karmadaClusterKind().GroupKind(), Name: name}
}

type cluster struct {
	*multicluster.KubernetesCluster
	// offline is whether the status comes from a file.
	offline bool
}

func (in *input) addCluster(doc yaml.Document) error {
	doc = inNamespace(doc, "")
	record, err := decodeCluster(doc)
	if err != nil {
		return err
	}
	if isNew, err := in.register(clusterID(record.Name), doc); !isNew {
		return err
	}
	in.clusters[record.Name] = &cluster{KubernetesCluster: record, offline: true}

	var problems []error
	for n, taint := range record.Spec.Taints {
		if taint.Key == "" {
			problems = append(problems, fmt.Errorf("%s: spec.taints[%d].key: is missing", doc.Source, n))
		}
		if !slices.Contains([]corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}, taint.Effect) {
			problems = append(problems, fmt.Errorf("%s: spec.taints[%d].effect: must be NoSchedule, PreferNoSchedule or NoExecute", doc.Source, n))
		}
	}
	return errors.Join(problems...)
}

func decodeCluster(doc yaml.Document) (*multicluster.KubernetesCluster, error) {
	switch doc.Object.GroupVersionKind() {
	case ownClusterKind():
		return yaml.Decode[multicluster.KubernetesCluster](doc)
	case karmadaClusterKind():
		return decodeKarmadaCluster(doc)
	default:
		return nil, unknownKind(doc, fmt.Sprintf("%s KubernetesCluster and %s Cluster", ownClusterKind().GroupVersion(), karmadaClusterKind().GroupVersion()),
			ownClusterKind().Kind, karmadaClusterKind().Kind)
	}
}

func decodeKarmadaCluster(doc yaml.Document) (*multicluster.KubernetesCluster, error) {
	c, err := yaml.Decode[karmadaCluster](doc)
	if err != nil {
		return nil, err
	}
	record := &multicluster.KubernetesCluster{ObjectMeta: c.Metadata, Spec: c.Spec.KubernetesClusterSpec, Status: multicluster.KubernetesClusterStatus{
		KubernetesVersion: c.Status.KubernetesVersion, Conditions: c.Status.Conditions, APIEnablements: c.Status.APIEnablements, NodeSummary: c.Status.NodeSummary,
	}}
	if summary := c.Status.ResourceSummary; summary != nil {
		record.Status.ResourceSummary = &summary.ResourceSummary
	}
	if c.Spec.Zone != "" {
		if len(c.Spec.Zones) > 0 {
			return nil, fmt.Errorf("%s: spec.zone: may not be set beside spec.zones", doc.Source)
		}
		record.Spec.Zones = []string{c.Spec.Zone}
	}
	return record, nil
}

// karmadaCluster has the fields that are not used too, to tell them from misspelt ones.
type karmadaCluster struct {
	metav1.TypeMeta `json:",inline"`

	Metadata metav1.ObjectMeta    `json:"metadata"`
	Spec     karmadaClusterSpec   `json:"spec"`
	Status   karmadaClusterStatus `json:"status"`
}

type karmadaClusterSpec struct {
	multicluster.KubernetesClusterSpec `json:",inline"`

	Zone                        string                 `json:"zone"`
	ID                          string                 `json:"id"`
	SyncMode                    string                 `json:"syncMode"`
	APIEndpoint                 string                 `json:"apiEndpoint"`
	SecretRef                   corev1.SecretReference `json:"secretRef"`
	ImpersonatorSecretRef       corev1.SecretReference `json:"impersonatorSecretRef"`
	InsecureSkipTLSVerification bool                   `json:"insecureSkipTLSVerification"`
	ProxyURL                    string                 `json:"proxyURL"`
	ProxyHeader                 map[string]string      `json:"proxyHeader"`
	ResourceModels              []struct {
		Grade  int `json:"grade"`
		Ranges []struct {
			Name string            `json:"name"`
			Min  resource.Quantity `json:"min"`
			Max  resource.Quantity `json:"max"`
		} `json:"ranges"`
	} `json:"resourceModels"`
}

type karmadaClusterStatus struct {
	KubernetesVersion string                       `json:"kubernetesVersion"`
	APIEnablements    []multicluster.APIEnablement `json:"apiEnablements"`
	Conditions        []metav1.Condition           `json:"conditions"`
	NodeSummary       *multicluster.NodeSummary    `json:"nodeSummary"`
	RemedyActions     []string                     `json:"remedyActions"`
	ResourceSummary   *struct {
		multicluster.ResourceSummary `json:",inline"`

		AllocatableModelings []struct {
			Grade int `json:"grade"`
			Count int `json:"count"`
		} `json:"allocatableModelings"`
	} `json:"resourceSummary"`
}
