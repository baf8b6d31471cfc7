package cache

// PendingWrites counts the writes that all informers remember.
func (c *Cache) PendingWrites() (count int) {
	for _, i := range c.running() {
		for _, p := range i.pending {
			p.mu.Lock()
			for _, o := range p.objects {
				count += len(o.writes)
			}
			p.mu.Unlock()
		}
	}
	return count
}
