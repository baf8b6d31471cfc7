// Package watcher gives skein's two subjects their clusters.
package watcher

import (
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/rest"

	"github.com/skein/skein/pkg/multicluster"
	"github.com/skein/skein/pkg/providers"
	"github.com/skein/skein/test/bench/translate/desired"
)

// New returns a watcher at its defaults, which the caller starts.
func New(clusters map[string]*rest.Config) (*multicluster.Watcher, error) {
	scheme, err := desired.Scheme()
	if err != nil {
		return nil, err
	}
	var registrations []multicluster.Registration
	for name, config := range clusters {
		registrations = append(registrations, multicluster.Registration{Name: name, Config: config})
	}
	return multicluster.NewStandalone(multicluster.Options{
		Scheme: scheme, Providers: []multicluster.Provider{providers.Static(registrations...)},
		Cache: multicluster.CacheOptions{Scopes: []multicluster.Scope{{Kind: &discoveryv1.EndpointSlice{}, Labels: desired.ForSkein.Selector()}}},
	})
}
