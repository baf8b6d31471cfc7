// Package usage tells what this process holds and has spent. It needs Linux.
package usage

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	pollInterval = 50 * time.Millisecond
	// steadyPolls is how often in a row the number of goroutines must stay the same to count as at rest.
	steadyPolls = 4
)

// SettledGoroutines waits for the goroutines of the start to end.
func SettledGoroutines(ctx context.Context) (int, error) {
	var count, steady int
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		steady++
		if now := runtime.NumGoroutine(); now != count {
			count, steady = now, 0
		}
		return steady == steadyPolls, nil
	})
	return count, err
}

// LiveHeap returns the bytes that survive a collection.
func LiveHeap() uint64 {
	// What a sync.Pool holds survives one collection.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// PeakRSS reads /proc because getrusage's figure starts at the parent's.
func PeakRSS() (uint64, error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	_, value, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes uint64
	if _, err := fmt.Sscan(value, &kibibytes); err != nil {
		return 0, fmt.Errorf("reading VmHWM: %w", err)
	}
	return kibibytes << 10, nil
}

// CPUTime returns the user and system time so far.
func CPUTime() (time.Duration, error) {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		return 0, err
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), nil
}
