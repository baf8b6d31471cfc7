package kubeconfig

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Convention is one tool's way of keeping a cluster's credentials in a Secret.
type Convention string

// The known conventions.
const (
	// Skein is the label skein.dev/cluster=true and the key "kubeconfig". The Secret's name is the cluster's.
	Skein Convention = "skein"
	// SKV2 is the type solo.io/kubeconfig and the key "kubeconfig". The Secret's name is the cluster's.
	SKV2 Convention = "skv2"
	// Istio is the label istio/multiCluster=true. Each key names a cluster and holds its kubeconfig.
	// A Secret of istioctl's --type=config has the name in the annotation networking.istio.io/cluster.
	Istio Convention = "istio"
	// ClusterAPI is a Secret called <cluster>-kubeconfig with the label cluster.x-k8s.io/cluster-name=<cluster> and the key "value".
	ClusterAPI Convention = "cluster-api"
	// ArgoCD is the label argocd.argoproj.io/secret-type=cluster and the keys "name", "server" and "config".
	// As for [Istio], a valid name is derived from one that is not.
	ArgoCD Convention = "argocd"
	// MulticlusterRuntime is the label sigs.k8s.io/multicluster-runtime-kubeconfig=true and the key "kubeconfig".
	// The Secret's name is the cluster's.
	MulticlusterRuntime Convention = "multicluster-runtime"
)

// ClusterLabel marks a Secret of the [Skein] convention, if its value is "true".
const ClusterLabel = "skein.dev/cluster"

// Conventions returns every known convention.
func Conventions() []Convention {
	return []Convention{Skein, SKV2, Istio, ClusterAPI, ArgoCD, MulticlusterRuntime}
}

// Selectors returns what to ask an API server for to get the convention's Secrets. For [ClusterAPI] it gets others too.
func (c Convention) Selectors() (labels.Selector, fields.Selector, error) {
	f, err := c.form()
	if err != nil {
		return nil, nil, err
	}
	if f.label == "" {
		return labels.Everything(), fields.OneTermEqualSelector("type", string(f.secretType)), nil
	}
	if f.labelValue == "" {
		selector, err := labels.Parse(f.label)
		return selector, fields.Everything(), err
	}
	return labels.SelectorFromSet(labels.Set{f.label: f.labelValue}), fields.Everything(), nil
}

// form is all that differs between conventions.
type form struct {
	// A Secret is selected by its label if there is one, and otherwise by its type.
	// With no labelValue, the label holds the cluster's name, and the Secret is called that plus nameSuffix.
	label, labelValue      string
	secretType             corev1.SecretType
	namePrefix, nameSuffix string

	entries       func(*corev1.Secret) []entry
	decode        func(secret *corev1.Secret, data []byte) (*clientcmdapi.Config, error)
	encode        func(cluster string, file *clientcmdapi.Config) (map[string][]byte, error)
	otherKeys     []string // that are read beside the entries' keys
	namespacesKey string
	keyOptional   bool // whether an entry may lack its key
}

// entry is a cluster's name, and the key that holds its credentials.
type entry struct{ name, key string }

func (c Convention) form() (*form, error) {
	const clusterAPIName = "cluster.x-k8s.io/cluster-name"
	f := &form{secretType: corev1.SecretTypeOpaque, labelValue: "true"}
	key := func(string) string { return "kubeconfig" }
	f.entries = func(s *corev1.Secret) []entry { return []entry{{name: s.Name, key: key(s.Name)}} }

	switch c {
	case Skein:
		f.label = ClusterLabel
	case SKV2:
		f.secretType = "solo.io/kubeconfig"
	case MulticlusterRuntime:
		f.label = "sigs.k8s.io/multicluster-runtime-kubeconfig"
	case Istio:
		f.label, f.namePrefix = "istio/multiCluster", "istio-remote-secret-"
		key = func(cluster string) string { return cluster }
		f.entries = istioEntries
	case ClusterAPI:
		f.label, f.labelValue, f.secretType, f.nameSuffix = clusterAPIName, "", "cluster.x-k8s.io/secret", "-kubeconfig"
		key = func(string) string { return "value" }
		f.entries = func(s *corev1.Secret) []entry { return []entry{{name: s.Labels[clusterAPIName], key: "value"}} }
	case ArgoCD:
		return argoForm(), nil
	default:
		return nil, fmt.Errorf("unknown Secret convention %q; the known ones are %q", c, Conventions())
	}

	f.decode = func(_ *corev1.Secret, data []byte) (*clientcmdapi.Config, error) { return Parse(data) }
	f.encode = func(cluster string, file *clientcmdapi.Config) (map[string][]byte, error) {
		data, err := clientcmd.Write(*file)
		return map[string][]byte{key(cluster): data}, err
	}
	return f, nil
}

func (f *form) selects(secret *corev1.Secret) bool {
	value, labelled := secret.Labels[f.label]
	switch {
	case f.label == "":
		return secret.Type == f.secretType
	case f.labelValue == "":
		// Cluster API puts the same label and type on the Secrets that hold the cluster's CA keys.
		return labelled && secret.Name == value+f.nameSuffix
	default:
		return value == f.labelValue
	}
}

// match returns the form that secret follows, or nil.
func (o Options) match(secret *corev1.Secret) (*form, error) {
	enabled, err := o.Enabled()
	for _, c := range enabled {
		if f, err := c.form(); err != nil || f.selects(secret) {
			return f, err
		}
	}
	return nil, err
}
