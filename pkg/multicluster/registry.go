package multicluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/kube/revision"
	"github.com/skein/skein/pkg/kubeconfig"
)

// claim is one Secret's bid for one cluster name.
type claim struct {
	kubeconfig.Cluster
	secret metav1.PartialObjectMetadata
}

func (c claim) equivalent(other claim) bool {
	return c.secret.UID == other.secret.UID && c.SameConfig(other.Cluster) &&
		slices.Equal(c.Namespaces, other.Namespaces) && fmt.Sprint(c.Err) == fmt.Sprint(other.Err)
}

// verdicts receives the registry's decisions, in order. None of its methods may block.
type verdicts interface {
	// grant says which claim holds a name now. It may repeat itself.
	grant(c claim)
	revoke(name string)
	// doubt asks for a call of confirmOrphans.
	doubt()
	reject(c claim, rejection Rejection)
}

// registry decides which Secret holds each cluster name. Its zero value collects claims and decides nothing.
type registry struct {
	mu      sync.Mutex
	out     verdicts
	secrets map[types.UID]*filing
	bidders map[string]sets.Set[types.UID]
	holders map[string]types.UID
	orphans map[string]*orphan
	// suspects has every Secret with a rejection, so that counting those does not walk the fleet.
	suspects sets.Set[types.UID]
	// empty is whether the Secrets have been read, and none has named a cluster so far.
	empty bool
	// unfound are the namespaces of Secrets that are not known to exist.
	unfound sets.Set[string]
}

// filing is what the registry has on one Secret.
type filing struct {
	version string
	// seenBy has more than one element for a Secret that two conventions select.
	seenBy  sets.Set[kubeconfig.Convention]
	claims  map[string]claim
	unnamed []claim
	// rejected is keyed by the name that is taken, or else by the message.
	rejected map[string]Rejection
}

// open decides on the claims so far, and from then on with each change.
func (r *registry) open(out verdicts) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.out, r.empty = out, true
	for _, f := range r.secrets {
		r.rejectUnnamed(f)
	}
	r.decide(slices.Sorted(maps.Keys(r.bidders)), "")
}

func (r *registry) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.out = nil
}

func (r *registry) put(convention kubeconfig.Convention, secret *corev1.Secret, clusters []kubeconfig.Cluster) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.secrets == nil {
		r.secrets, r.bidders = map[types.UID]*filing{}, map[string]sets.Set[types.UID]{}
		r.holders, r.orphans, r.suspects = map[string]types.UID{}, map[string]*orphan{}, sets.New[types.UID]()
	}
	r.unfound.Delete(secret.Namespace)
	f := r.secrets[secret.UID]
	if f == nil {
		f = &filing{seenBy: sets.New[kubeconfig.Convention](), rejected: map[string]Rejection{}}
		r.secrets[secret.UID] = f
	}
	f.seenBy.Insert(convention)
	// Two conventions' watches deliver the same edits, each at its own pace.
	if len(f.seenBy) > 1 && revision.Compare(secret.ResourceVersion, f.version) < 0 {
		return
	}
	f.version = secret.ResourceVersion
	// A slip in a cluster's name is a bad edit like any other, and no reason to remove the cluster.
	if len(f.claims) == 1 && len(f.unnamed) == 0 && len(clusters) == 1 && secretReason(clusters[0].Err) == kubeconfig.ReasonInvalidName {
		if name := slices.Collect(maps.Keys(f.claims))[0]; r.holders[name] == secret.UID {
			clusters = []kubeconfig.Cluster{{Name: name, Err: clusters[0].Err}}
		}
	}
	r.refile(secret, f, clusters)
}

// remove takes the Secret as the watch gave it, or with no resource version if a list revealed that it is gone.
func (r *registry) remove(convention kubeconfig.Convention, secret *corev1.Secret) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if f := r.secrets[secret.UID]; f != nil && len(f.seenBy.Delete(convention)) == 0 {
		r.refile(secret, f, nil)
		delete(r.secrets, secret.UID)
	}
}

func (r *registry) refile(secret *corev1.Secret, f *filing, clusters []kubeconfig.Cluster) {
	touched := sets.KeySet(f.claims)
	for name := range f.claims {
		r.bidders[name].Delete(secret.UID)
	}
	f.claims, f.unnamed = map[string]claim{}, nil
	current := sets.New[string]()
	for _, cluster := range clusters {
		c := claim{Cluster: cluster, secret: metav1.PartialObjectMetadata{ObjectMeta: secret.ObjectMeta}}
		if c.Name == "" {
			f.unnamed = append(f.unnamed, c)
			current.Insert(c.Err.Error())
			continue
		}
		f.claims[c.Name] = c
		r.bidders[c.Name] = r.bidders[c.Name].Union(sets.New(secret.UID))
		touched.Insert(c.Name)
		current.Insert(c.Name)
	}
	maps.DeleteFunc(f.rejected, func(key string, _ Rejection) bool { return !current.Has(key) })
	if r.out != nil {
		r.rejectUnnamed(f)
		r.decide(sets.List(touched), secret.ResourceVersion)
	}
}

func (r *registry) decide(names []string, version string) {
	for _, name := range names {
		var claims []claim
		for uid := range r.bidders[name] {
			claims = append(claims, r.secrets[uid].claims[name])
		}
		if len(claims) == 0 {
			delete(r.bidders, name)
			if holder, held := r.holders[name]; held {
				delete(r.holders, name)
				r.orphans[name] = &orphan{holder: holder, version: version}
				r.out.doubt()
			}
			continue
		}
		if o := r.orphans[name]; o != nil && !slices.ContainsFunc(claims, func(c claim) bool { return o.bridgedBy(&c.secret) }) {
			r.out.revoke(name)
		}
		delete(r.orphans, name)
		slices.SortFunc(claims, func(a, b claim) int { return seniority(&a.secret, &b.secret, r.holders[name]) })
		holder := claims[0]
		r.holders[name] = holder.secret.UID
		delete(r.secrets[holder.secret.UID].rejected, name)
		r.out.grant(holder)
		r.empty = false
		for _, c := range claims[1:] {
			r.reject(c, name, ReasonNameConflict, fmt.Sprintf("the name %q belongs to the older Secret %s; delete one of them, or set the annotation %s",
				name, client.ObjectKeyFromObject(&holder.secret), kubeconfig.NameAnnotation))
		}
	}
}

// seniority puts the older Secret first. Creation times are in whole seconds, so ties
// are common: then the holder stays, or else the one that was written first comes first.
func seniority(a, b *metav1.PartialObjectMetadata, holder types.UID) int {
	if order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); order != 0 {
		return order
	}
	switch holder {
	case a.UID:
		return -1
	case b.UID:
		return 1
	}
	return cmp.Or(revision.Compare(a.ResourceVersion, b.ResourceVersion), cmp.Compare(a.UID, b.UID))
}

func (r *registry) rejectUnnamed(f *filing) {
	for _, c := range f.unnamed {
		r.reject(c, c.Err.Error(), secretReason(c.Err), c.Err.Error())
	}
}

func (r *registry) reject(c claim, key, reason, message string) {
	f := r.secrets[c.secret.UID]
	if f.rejected[key].Message != message {
		f.rejected[key] = Rejection{Secret: client.ObjectKeyFromObject(&c.secret), Cluster: c.Name, Reason: reason, Message: message, Since: time.Now()}
		r.suspects.Insert(c.secret.UID)
		r.out.reject(c, f.rejected[key])
	}
}

// expect names the namespaces to look for. Each is found by a Secret in it, or by a call of find.
func (r *registry) expect(namespaces []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unfound = sets.New(namespaces...)
}

// find calls lookUp if a namespace has not been found, and returns those that are left.
func (r *registry) find(lookUp func() map[string]bool) (unfound []string) {
	r.mu.Lock()
	left := len(r.unfound)
	r.mu.Unlock()
	if left == 0 {
		return nil
	}
	found := lookUp()
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.unfound, func(name string, _ sets.Empty) bool { return found[name] })
	return sets.List(r.unfound)
}

// incomplete reports whether a typo may be hiding clusters: no Secret has ever named one, one has no usable name, or a namespace is not found.
func (r *registry) incomplete() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for uid := range r.suspects {
		if f := r.secrets[uid]; f != nil && len(f.unnamed) > 0 {
			return true
		}
	}
	return r.empty || len(r.unfound) > 0
}

func (r *registry) countRejections() (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for uid := range r.suspects {
		if f := r.secrets[uid]; f != nil && len(f.rejected) > 0 {
			count += len(f.rejected)
		} else {
			r.suspects.Delete(uid)
		}
	}
	return count
}

func (r *registry) rejections() []Rejection {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all []Rejection
	for _, f := range r.secrets {
		all = slices.AppendSeq(all, maps.Values(f.rejected))
	}
	slices.SortFunc(all, func(a, b Rejection) int {
		return cmp.Or(cmp.Compare(a.Secret.String(), b.Secret.String()), cmp.Compare(a.Message, b.Message))
	})
	return all
}
