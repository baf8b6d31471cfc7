package broker_test

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// outages lets a test make the server unreachable. It must be called before the syncer starts.
func (s *server) outages() (cut, heal func()) {
	var mu sync.Mutex
	var streams []watch.Interface
	s.wrapWatches(func(_ string, stream watch.Interface) watch.Interface {
		mu.Lock()
		defer mu.Unlock()
		streams = append(streams, stream)
		return stream
	})
	cut = func() {
		s.refuse(errOutage)
		mu.Lock()
		for _, stream := range streams {
			stream.Stop()
		}
		mu.Unlock()
		pass(time.Second)
	}
	return cut, func() {
		s.refuse(nil)
		pass(15 * time.Second) // Longer than a watch's backoff.
	}
}

// putWithUID is like put, and also sets a UID as a real server does.
func (s *server) putWithUID(key, uid string, withLabels ...string) {
	obj := configMap(key, "1", withLabels...)
	obj.UID = types.UID(uid)
	s.store(obj)
	synctest.Wait()
}

func TestImportsFromAdmiralOutlastTheGracePeriodOfAnEmptyBroker(t *testing.T) {
	for name, restart := range map[string]bool{"running": false, "restarted": true} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *fixture) {
				cut, heal := r.hub.outages()
				r.hub.putWithUID("hub/a", "a1", fromWest)
				r.hub.putWithUID("hub/b", "b1", fromWest)
				r.start()
				cut()
				r.hub.remove("hub/a")
				r.hub.remove("hub/b")
				if restart {
					r.start()
				}
				heal()
				r.local.requests()
				r.hub.putWithUID("hub/a", "a2", fromWest)
				pass(9 * time.Minute)
				r.local.holds("imported/a=1", "imported/b=1")
				assert.Contains(r, strings.Join(r.log.take(), ""), "their copies stay for the grace period")
				assert.InDelta(r, 1, r.metric("skein_broker_pending_objects", nil), 0)

				// Time in which nobody could refill the broker does not count.
				cut()
				pass(time.Hour)
				heal()
				pass(9 * time.Minute)
				assert.NotContains(r, r.local.requests(), "delete")
				pass(time.Minute)
				r.local.holds("imported/a=1")
			})
		})
	}
}

func TestGracePeriodEndsOnceTheOwnerHasRefilledTheBroker(t *testing.T) {
	run(t, func(r *fixture) {
		cut, heal := r.hub.outages()
		west, far := r.config, newServer(r.T, coreScheme(r.T))
		west.LocalClusterID, west.LocalClient = "west", far
		far.put("app/kept", "1")
		far.put("app/deleted", "1")
		r.hub.put("hub/north", "1", "submariner-io/clusterID=north")
		r.start()
		_, stopWest := r.launch(west)
		stopWest()
		cut()
		for _, name := range []string{"kept", "deleted", "north"} {
			r.hub.remove("hub/" + name)
		}
		far.remove("app/deleted")
		heal()
		passRetries()
		r.local.holds("imported/kept=1", "imported/deleted=1", "imported/north=1")

		r.launch(west)
		passRetries()
		r.local.holds("imported/kept=1", "imported/north=1")
		far.remove("app/kept")
		r.local.holds("imported/north=1")
	})
}

func TestDeletionDuringAnOutageOfABrokerThatKeptItsDataIsPrompt(t *testing.T) {
	run(t, func(r *fixture) {
		cut, heal := r.hub.outages()
		r.hub.putWithUID("hub/kept", "k", fromWest)
		r.hub.putWithUID("hub/deleted", "d", "submariner-io/clusterID=north")
		r.start()
		cut()
		r.hub.remove("hub/deleted")
		heal()
		r.local.holds("imported/kept=1")
	})
}

var tenNames = strings.Split("abcdefghij", "")

func TestExportsOutlastTheGracePeriodOfAnEmptyMember(t *testing.T) {
	for name, restart := range map[string]bool{"running": false, "restarted": true} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *fixture) {
				cut, heal := r.local.outages()
				r.resource.LocalWaitForCacheSync = new(false)
				for _, name := range tenNames {
					r.local.putWithUID("app/"+name, name+"1")
				}
				r.start()
				cut()
				for _, name := range tenNames {
					r.local.remove("app/" + name)
				}
				if restart {
					r.start()
				}
				heal()
				r.local.putWithUID("app/a", "a2")
				pass(9 * time.Minute)
				assert.NotContains(r, r.hub.requests(), "delete")
				pass(time.Minute)
				r.hub.holds("hub/a=1")
			})
		})
	}
}

func TestCopiesOutlastAServerThatHasGoneBackInTime(t *testing.T) {
	run(t, func(r *fixture) {
		// A fake numbers its lists from 1, so each list is older than these objects' events.
		mine, theirs := configMap("app/mine", "1"), configMap("hub/theirs", "1", fromWest)
		mine.ResourceVersion, theirs.ResourceVersion = "1000", "1000"
		r.local.put("app/older", "1")
		cutLocal, healLocal := r.local.outages()
		cutHub, healHub := r.hub.outages()
		r.start()
		r.local.store(mine)
		synctest.Wait()
		r.hub.store(theirs)
		synctest.Wait()
		cutLocal()
		cutHub()
		r.local.remove("app/mine")
		r.hub.remove("hub/theirs")
		healLocal()
		healHub()
		passRetries()
		r.hub.holds("hub/older=1", "hub/mine=1")
		r.local.holds("app/older=1", "imported/theirs=1")
	})
}

func TestConfigurationThatSelectsNothingDeletesNothing(t *testing.T) {
	for name, misspell := range map[string]func(*fixture){
		"namespace":        func(r *fixture) { r.resource.LocalSourceNamespace = "ap" },
		"selector":         func(r *fixture) { r.resource.LocalSourceLabelSelector = "shrae" },
		"broker namespace": func(r *fixture) { r.config.BrokerNamespace = "hbu" },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *fixture) {
				r.config.Name, r.resource.LocalSourceLabelSelector = "named", "share"
				r.local.putWithUID("app/mine", "m", "share=yes")
				r.hub.putWithUID("hub/theirs", "t", fromWest, "share=yes")
				r.start()
				misspell(r)
				r.start()
				pass(time.Hour)
				assert.NotContains(r, append(r.hub.requests(), r.local.requests()...), "delete")
				require.NotEmpty(r, r.Failures())
				assert.ErrorContains(r, r.Failures()[0], "select nothing")
			})
		})
	}
}

func TestNarrowedConfigurationDeletesOnceItSelectsSomething(t *testing.T) {
	run(t, func(r *fixture) {
		r.config.Name, r.resource.LocalSourceLabelSelector = "named", "share"
		r.local.putWithUID("app/old", "o", "share=yes")
		r.start()
		r.resource.LocalSourceLabelSelector = "share=always"
		r.start()
		r.hub.holds("hub/old=1")
		r.local.putWithUID("app/new", "n", "share=always")
		passRetries()
		r.hub.holds("hub/new=1")

		// The configuration has not changed, so a selector that matches nothing any more is not treated as a typo.
		r.stop()
		r.local.edit("app/new", func(obj *corev1.ConfigMap) { obj.Labels = nil })
		r.start()
		r.hub.holds()
	})
}

func TestMembersWithOneClusterIDDoNotKeepDeletingEachOthersExports(t *testing.T) {
	run(t, func(r *fixture) {
		var exports []string
		for _, name := range tenNames {
			r.local.putWithUID("app/"+name, name)
			exports = append(exports, "hub/"+name+"=1")
		}
		r.start()
		twin := r.config
		twin.LocalClient = newServer(r.T, coreScheme(r.T))
		second, _ := r.launch(twin)
		pass(9 * time.Minute)
		assert.NotContains(r, r.hub.requests(), "delete")

		pass(time.Hour)
		r.hub.holds(exports...)
		assert.InDelta(r, len(exports), r.metric("skein_broker_writes_total", map[string]string{"verb": "delete"}), 0)
		require.Len(r, second.Failures(), len(exports))
		assert.ErrorContains(r, second.Failures()[0], "a cluster ID of its own")
	})
}
