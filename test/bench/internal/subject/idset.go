package subject

// idSet counts distinct objects in ten bytes each. A map would add two to four times that to the measured peak.
type idSet struct {
	// slots are probed one after another. Zero marks a free one.
	slots []objectID
	count int
}

// newIDSet leaves room for more than expected, so that a surplus shows in the count.
func newIDSet(expected int) idSet { return idSet{slots: make([]objectID, expected+expected/4+1)} }

// add does nothing if the set is full, as the zero set is.
func (s *idSet) add(id objectID) {
	if s.count == len(s.slots) {
		return
	}
	id = max(id, 1)
	size := objectID(len(s.slots))
	for n := id % size; s.slots[n] != id; n = (n + 1) % size {
		if s.slots[n] == 0 {
			s.slots[n] = id
			s.count++
			return
		}
	}
}
