package testenv

import "sync"

// Tail keeps the last Size bytes of a process's output, to explain its failure. It is safe for concurrent use.
type Tail struct {
	Size int

	mu   sync.Mutex
	data []byte
}

func (b *Tail) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.data = append(b.data, p...)
	b.data = b.data[max(0, len(b.data)-b.Size):]
	return len(p), nil
}

func (b *Tail) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.data)
}
