package cache

// This file is how pending writes follow the reflector's lists. A list shows every write that ended before it began.

// requireList has every read wait for a new list. It is for a write whose objects are not known.
func (p *pendingWrites) requireList() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.needed = p.tick()
}

// askForList sees to a list that begins after the given tick. It returns the error of one that began after asOf and failed.
func (p *pendingWrites) askForList(after, asOf tick) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wanted = max(p.wanted, after)
	if p.listing < after {
		p.relist.Raise()
	}
	p.wake.Raise()
	if p.failed > asOf {
		return p.failure
	}
	return nil
}

// beforeList reports whether reads need the list that is about to start.
func (p *pendingWrites) beforeList() (needed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.relist:
	default:
	}
	p.listing = p.tick()
	return max(p.needed, p.wanted) > p.listed
}

// afterList is called when the store has taken that list.
func (p *pendingWrites) afterList() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listed = p.listing
	for key, o := range p.objects {
		o.dropBefore(p.listed)
		p.settle(key, o)
	}
	p.broadcast()
}

// report takes what Store.Report is given.
func (p *pendingWrites) report(live bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if live {
		// No event would ever replace a fetched state that a restore has undone.
		for _, o := range p.objects {
			o.fetched = nil
		}
		p.sweep()
	}
	if err != nil {
		p.failed, p.failure = p.listing, err
		p.broadcast()
	}
}
