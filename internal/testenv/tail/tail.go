// Package tail keeps the end of a process's output, to explain its failure.
package tail

import "sync"

// Buffer keeps the last Size bytes that were written to it. It is safe for concurrent use.
type Buffer struct {
	Size int

	mu   sync.Mutex
	data []byte
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.data = append(b.data, p...)
	b.data = b.data[max(0, len(b.data)-b.Size):]
	return len(p), nil
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.data)
}
