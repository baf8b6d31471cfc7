package secrets

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein/skein/internal/core/cluster"
	"github.com/skein/skein/internal/kube/content"
)

// ReasonNameConflict is exported and explained by package multicluster.
const ReasonNameConflict = "NameConflict"

// Rejection is a cluster in a Secret whose name is unusable or taken.
type Rejection struct {
	Secret  types.NamespacedName
	Cluster string
	Reason  string
	Message string
	Since   time.Time
}

// secretState is what the provider knows of one Secret.
type secretState struct {
	// seen has the latest copy from each convention's watch that selects the Secret.
	seen map[string]*parsed
	// current is the copy which the fields below come from.
	current *parsed
	named   map[string]cluster.Registration
	unnamed []cluster.Registration
	// rejected is keyed by the name that is taken, or else by the message.
	rejected map[string]Rejection
}

// parsed is one version of a Secret, without its data.
type parsed struct {
	*metav1.PartialObjectMetadata
	clusters []cluster.Registration
}

func metadataOf(secret *corev1.Secret) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: secret.ObjectMeta}
}

// start gives each name that has been seen so far an owner, and from then on follows each change.
func (p *Provider) start(registry cluster.Registry) {
	hooks, _ := p.fleet.LeavingHooks()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finalizers = p.finalizersOf(hooks)
	for _, s := range p.secrets {
		p.update(s, s.current) // Now that the finalizers are known, it may turn out to be leaving.
		p.rejectUnnamed(s)
	}
	p.registry, p.empty = registry, true
	p.chooseOwners(slices.Sorted(maps.Keys(p.candidates)), "")
}

// put takes a new or changed Secret from a convention's watch.
func (p *Provider) put(convention string, secret *corev1.Secret) {
	latest := &parsed{metadataOf(secret), p.opts.Read(secret)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.missingNamespaces.Delete(secret.Namespace)
	s := p.secrets[secret.UID]
	if s == nil {
		s = &secretState{seen: map[string]*parsed{}, rejected: map[string]Rejection{}}
		p.secrets[secret.UID] = s
	}
	previous := s.seen[convention]
	s.seen[convention] = latest
	// Two conventions' watches deliver the same edits, and one may be behind. But one watch goes back only if the hub was restored.
	behind := len(s.seen) > 1 && content.CompareVersions(secret.ResourceVersion, s.current.ResourceVersion) < 0
	restored := previous != nil && content.CompareVersions(secret.ResourceVersion, previous.ResourceVersion) < 0
	if !behind || restored {
		p.update(s, latest)
	}
}

// remove takes the Secret as the watch gave it, or with no resource version if a list revealed that it is gone.
func (p *Provider) remove(convention string, secret *corev1.Secret) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.secrets[secret.UID]
	if s == nil {
		return
	}
	delete(s.seen, convention)
	switch {
	case len(s.seen) == 0:
		p.update(s, &parsed{PartialObjectMetadata: metadataOf(secret)})
		delete(p.secrets, secret.UID)
	case secret.ResourceVersion == "":
		// After a restore of the hub, put may have ignored another watch's lower version as stale. So use the newest copy that is left.
		latest := slices.MaxFunc(slices.Collect(maps.Values(s.seen)), func(a, b *parsed) int {
			return content.CompareVersions(a.ResourceVersion, b.ResourceVersion)
		})
		p.update(s, latest)
	}
}

// update replaces the clusters that a Secret describes.
func (p *Provider) update(s *secretState, secret *parsed) {
	clusters, affected := secret.clusters, sets.KeySet(s.named)
	// A typo in a cluster's name is a bad edit like any other, and no reason to remove the cluster.
	if len(s.named) == 1 && len(s.unnamed) == 0 && len(clusters) == 1 && clusters[0].Reason == p.opts.ReasonInvalidName {
		if name := affected.UnsortedList()[0]; p.owners[name] == secret.UID {
			clusters = []cluster.Registration{{Name: name, Err: clusters[0].Err, Reason: clusters[0].Reason}}
		}
	}
	leaving := secret.DeletionTimestamp != nil && len(p.finalizers) > 0 && p.isOwn(s)
	if leaving && !p.bearsFinalizer(secret) {
		clusters = nil // The hooks have run, and only others' finalizers keep it.
	}
	if p.finalizerQueue != nil && (p.isOwn(s) || p.bearsFinalizer(secret)) {
		p.finalizerQueue.Add(refOf(secret))
	}
	for name := range s.named {
		p.candidates[name].Delete(secret.UID)
	}
	s.current, s.named, s.unnamed = secret, map[string]cluster.Registration{}, nil
	current := sets.New[string]()
	for _, c := range clusters {
		c.Source, c.Labels, c.Leaving = secret.PartialObjectMetadata, secret.Labels, leaving
		if c.Name == "" {
			s.unnamed = append(s.unnamed, c)
			current.Insert(c.Err.Error())
			continue
		}
		s.named[c.Name] = c
		p.candidates[c.Name] = p.candidates[c.Name].Union(sets.New(secret.UID))
		affected.Insert(c.Name)
		current.Insert(c.Name)
	}
	maps.DeleteFunc(s.rejected, func(key string, _ Rejection) bool { return !current.Has(key) })
	if p.registry != nil {
		p.rejectUnnamed(s)
		p.chooseOwners(sets.List(affected), secret.ResourceVersion)
	}
}

// chooseOwners gives each name to its oldest Secret. version is that of the change which led here.
func (p *Provider) chooseOwners(names []string, version string) {
	for _, name := range names {
		var candidates []cluster.Registration
		for uid := range p.candidates[name] {
			candidates = append(candidates, p.secrets[uid].named[name])
		}
		if len(candidates) == 0 {
			delete(p.candidates, name)
			if owner, owned := p.owners[name]; owned {
				delete(p.owners, name)
				p.removals[name] = &pendingRemoval{owner: owner, version: version}
				p.confirm.Raise()
			}
			continue
		}
		if r := p.removals[name]; r != nil && !slices.ContainsFunc(candidates, func(c cluster.Registration) bool { return r.mayBeCancelledBy(c.Source) }) {
			p.registry.Remove(name)
		}
		delete(p.removals, name)
		previous, owned := p.owners[name]
		slices.SortFunc(candidates, func(a, b cluster.Registration) int { return oldestFirst(a.Source, b.Source, previous) })
		// A Secret that is being deleted has the name only if no other asks for it.
		if staying := slices.DeleteFunc(slices.Clone(candidates), func(c cluster.Registration) bool { return c.Leaving }); len(staying) > 0 {
			candidates = staying
		}
		owner := candidates[0]
		p.owners[name] = owner.Source.GetUID()
		delete(p.secrets[owner.Source.GetUID()].rejected, name)
		if owner.Leaving && owned {
			p.removals[name] = &pendingRemoval{owner: owner.Source.GetUID(), version: version, leaving: &owner}
			p.confirm.Raise()
		} else {
			p.registry.Set(owner)
		}
		p.empty = false
		for _, c := range candidates[1:] {
			p.reject(c, name, ReasonNameConflict, fmt.Sprintf("the name %q belongs to the older Secret %s; delete one of them, or set the annotation %s",
				name, client.ObjectKeyFromObject(owner.Source), p.opts.NameAnnotation))
		}
	}
	p.countRejections()
}

// oldestFirst orders Secrets. Creation times are in whole seconds, so ties are
// common: then the owner stays, or else the one that was written first comes first.
func oldestFirst(a, b client.Object, owner types.UID) int {
	if order := a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time); order != 0 {
		return order
	}
	switch owner {
	case a.GetUID():
		return -1
	case b.GetUID():
		return 1
	}
	return cmp.Or(content.CompareVersions(a.GetResourceVersion(), b.GetResourceVersion()), cmp.Compare(a.GetUID(), b.GetUID()))
}

func (p *Provider) rejectUnnamed(s *secretState) {
	for _, c := range s.unnamed {
		p.reject(c, c.Err.Error(), c.Reason, c.Err.Error())
	}
}

func (p *Provider) reject(c cluster.Registration, key, reason, message string) {
	s := p.secrets[c.Source.GetUID()]
	if s.rejected[key].Message != message {
		s.rejected[key] = Rejection{Secret: client.ObjectKeyFromObject(c.Source), Cluster: c.Name, Reason: reason, Message: message, Since: time.Now()}
		p.withRejections.Insert(c.Source.GetUID())
		p.announce(c.Source, s.rejected[key])
	}
}

func (p *Provider) announce(secret client.Object, r Rejection) {
	p.fleet.Event(p.fleet.Log().With(zap.String("cluster", r.Cluster)), secret, corev1.EventTypeWarning, r.Reason, r.Message)
}

// AnnounceRejections records the Events of the present rejections, which a standby has only logged.
func (p *Provider) AnnounceRejections() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for uid := range p.withRejections {
		for _, r := range p.secrets[uid].rejected {
			p.announce(p.secrets[uid].current.PartialObjectMetadata, r)
		}
	}
}

func (p *Provider) countRejections() {
	count := 0
	for uid := range p.withRejections {
		if s := p.secrets[uid]; s != nil && len(s.rejected) > 0 {
			count += len(s.rejected)
		} else {
			p.withRejections.Delete(uid)
		}
	}
	p.fleet.Metrics.SetRejected(count)
	if now := p.incompleteLocked(); now != p.wasIncomplete {
		p.wasIncomplete = now
		p.fleet.IncompleteChanged()
	}
}

// Incomplete reports whether a typo may be hiding clusters: no Secret has ever named one, one has no usable name, or a namespace is not found.
func (p *Provider) Incomplete() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.incompleteLocked()
}

func (p *Provider) incompleteLocked() bool {
	for uid := range p.withRejections {
		if len(p.secrets[uid].unnamed) > 0 {
			return true
		}
	}
	return p.empty && !p.opts.MayBeEmpty || len(p.missingNamespaces) > 0
}

// Rejections returns the clusters that got no name, sorted by Secret.
func (p *Provider) Rejections() []Rejection {
	p.mu.Lock()
	defer p.mu.Unlock()
	var all []Rejection
	for uid := range p.withRejections {
		all = slices.AppendSeq(all, maps.Values(p.secrets[uid].rejected))
	}
	slices.SortFunc(all, func(a, b Rejection) int {
		return cmp.Or(cmp.Compare(a.Secret.String(), b.Secret.String()), cmp.Compare(a.Message, b.Message))
	})
	return all
}
