package sync

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein/skein/pkg/broker"
)

func (f file) translate() (broker.SyncerConfig, error) {
	config := broker.SyncerConfig{
		Name: cmp.Or(f.Name, DefaultName), Workers: f.Workers,
		LocalClusterID: f.ClusterID, LocalNamespace: f.LocalNamespace, BrokerNamespace: f.Broker.Namespace,
	}
	for n, r := range f.Resources {
		configs, err := f.resourceConfigs(r)
		if err != nil {
			return broker.SyncerConfig{}, inResource(n, err)
		}
		config.ResourceConfigs = append(config.ResourceConfigs, configs...)
	}
	return config, nil
}

// resourceConfigs returns one for each of r's namespaces. Only the first imports.
func (f file) resourceConfigs(r resource) ([]broker.ResourceConfig, error) {
	period, err := time.ParseDuration(cmp.Or(r.ResyncPeriod, "0"))
	if err != nil || period != 0 && period < time.Second {
		return nil, fmt.Errorf("resyncPeriod: %q is not a duration of 1s or more, such as 10m", r.ResyncPeriod)
	}
	kind := &unstructured.Unstructured{}
	kind.SetAPIVersion(r.APIVersion)
	kind.SetKind(r.Kind)
	config := broker.ResourceConfig{
		LocalResourceType: kind, BrokerResourceType: kind,
		LocalSourceLabelSelector: r.LabelSelector, BrokerSourceLabelSelector: r.BrokerLabelSelector,
		LocalSourceFieldSelector: r.FieldSelector, BrokerSourceFieldSelector: r.BrokerFieldSelector,
		LocalResyncPeriod: period, BrokerResyncPeriod: period,
		LocalTransform: r.exporter(f.ClusterID),
		DisableExport:  !r.exports(), DisableImport: !r.imports(),
	}
	if f.KeepNamespaces {
		config.BrokerTransform = broker.Transform(toOriginalNamespace)
	}

	namespaces := r.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	var configs []broker.ResourceConfig
	for _, config.LocalSourceNamespace = range namespaces {
		configs = append(configs, config)
		config.DisableImport = true
	}
	return configs, nil
}
