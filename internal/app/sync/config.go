// Package sync reads the config file of skein sync, and translates it for the broker syncer.
package sync

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"

	"github.com/skein/skein/internal/yaml"
	"github.com/skein/skein/pkg/broker"
)

// DefaultName is that of a sync whose file gives none.
const DefaultName = "skein-sync"

// Config is what a file asks for.
type Config struct {
	// Syncer lacks only the connections.
	Syncer broker.SyncerConfig
	// BrokerKubeconfig is a path, or empty if the environment names the broker.
	BrokerKubeconfig, BrokerContext string
}

type file struct {
	ClusterID      string     `yaml:"clusterID"`
	Name           string     `yaml:"name"`
	Workers        int        `yaml:"workers"`
	LocalNamespace string     `yaml:"localNamespace"`
	KeepNamespaces bool       `yaml:"keepNamespaces"`
	Broker         connection `yaml:"broker"`
	Resources      []resource `yaml:"resources"`
}

type connection struct {
	Namespace  string `yaml:"namespace"`
	Kubeconfig string `yaml:"kubeconfig"`
	Context    string `yaml:"context"`
}

type resource struct {
	APIVersion          string            `yaml:"apiVersion"`
	Kind                string            `yaml:"kind"`
	Namespaces          []string          `yaml:"namespaces" empty:"all namespaces"`
	LabelSelector       string            `yaml:"labelSelector"`
	FieldSelector       string            `yaml:"fieldSelector"`
	BrokerLabelSelector *string           `yaml:"brokerLabelSelector"`
	BrokerFieldSelector *string           `yaml:"brokerFieldSelector"`
	Direction           string            `yaml:"direction"`
	UniqueNames         bool              `yaml:"uniqueNames"`
	RenameLabels        map[string]string `yaml:"renameLabels"`
	SetLabels           map[string]string `yaml:"setLabels"`
	DropFields          []string          `yaml:"dropFields"`
	ResyncPeriod        string            `yaml:"resyncPeriod"`
}

const (
	directionBoth   = "both"
	directionExport = "export"
	directionImport = "import"
)

func (r resource) exports() bool { return r.Direction != directionImport }
func (r resource) imports() bool { return r.Direction != directionExport }

// Read reads and checks a file, and contacts no server. An error names the file and the field.
func Read(path string, getenv func(string) string) (Config, error) {
	f, err := yaml.ReadConfig[file](path)
	if err != nil {
		return Config{}, err
	}
	if reflect.ValueOf(f).IsZero() {
		return Config{}, fmt.Errorf("%s: it is empty; a config needs clusterID and resources", path)
	}
	if err := f.check(getenv); err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	f.Broker.Namespace = cmp.Or(f.Broker.Namespace, getenv(namespaceVariable()))
	config := Config{BrokerKubeconfig: f.Broker.Kubeconfig, BrokerContext: f.Broker.Context}
	if config.BrokerKubeconfig != "" && !filepath.IsAbs(config.BrokerKubeconfig) {
		config.BrokerKubeconfig = filepath.Join(filepath.Dir(path), config.BrokerKubeconfig)
	}
	if config.Syncer, err = f.translate(); err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

func namespaceVariable() string { return broker.EnvironmentVariable("RemoteNamespace") }
