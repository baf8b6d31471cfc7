package multicluster

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein/skein/internal/kube/revision"
	"github.com/skein/skein/pkg/kubeconfig"
)

// liveSecrets are the Secrets that the hub has, by the convention that selects them.
type liveSecrets = map[kubeconfig.Convention][]metav1.PartialObjectMetadata

// orphan is a name whose last claim is gone. Its cluster runs on until that is confirmed: each convention and
// namespace has a watch of its own, and one that is behind may be about to show a claim that was there all along.
type orphan struct {
	holder types.UID
	// version is that of the change that ended the claim, or empty if a list revealed it.
	version string
}

// bridgedBy reports whether a claim in secret may have stood when the last claim ended, so that the name was never unclaimed.
func (o *orphan) bridgedBy(secret *metav1.PartialObjectMetadata) bool {
	return secret.UID == o.holder || revision.Compare(secret.ResourceVersion, o.version) <= 0
}

// confirmOrphans revokes the names that are unclaimed, provided that the registry has seen every Secret
// that list finds on the hub and that could bridge one. It reports whether it had.
func (r *registry) confirmOrphans(list func() (liveSecrets, error)) (bool, error) {
	r.mu.Lock()
	doubted := maps.Clone(r.orphans)
	r.mu.Unlock()
	if len(doubted) == 0 {
		return true, nil
	}
	live, err := list()
	if err != nil {
		return false, err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for convention, secrets := range live {
		for _, secret := range secrets {
			if f := r.secrets[secret.UID]; f != nil && f.seenBy.Has(convention) && revision.Compare(f.version, secret.ResourceVersion) >= 0 {
				continue
			}
			for _, o := range doubted {
				if o.bridgedBy(&secret) {
					return false, nil
				}
			}
		}
	}
	for name, o := range doubted {
		if r.orphans[name] == o && r.out != nil {
			delete(r.orphans, name)
			r.out.revoke(name)
		}
	}
	return true, nil
}
