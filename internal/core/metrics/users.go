package metrics

import "sync"

// users counts those who share a series, so that the last of them deletes it. Its zero value has none.
type users[K comparable] struct {
	mu     sync.Mutex
	counts map[K]int
}

// add comes before the series is looked up. Calling leave again does nothing.
func (u *users[K]) add(key K, deleteSeries func()) (leave func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.addLocked(key, deleteSeries)
}

// addFirst is add for a key that has no user yet. For any other it returns nil.
func (u *users[K]) addFirst(key K) (leave func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.counts[key] > 0 {
		return nil
	}
	return u.addLocked(key, func() {})
}

func (u *users[K]) addLocked(key K, deleteSeries func()) (leave func()) {
	if u.counts == nil {
		u.counts = map[K]int{}
	}
	u.counts[key]++
	return sync.OnceFunc(func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.counts[key]--; u.counts[key] == 0 {
			delete(u.counts, key)
			deleteSeries()
		}
	})
}
