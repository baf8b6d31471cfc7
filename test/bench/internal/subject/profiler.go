package subject

import (
	"errors"
	"os"
	"runtime"
	"runtime/pprof"

	"github.com/skein/skein/test/bench/internal/protocol"
)

const (
	// heapSampleBytes is fine enough to show what each of many idle clusters holds.
	heapSampleBytes = 32 << 10
	// oneClusterSampleBytes is fine enough for a heap of less than a megabyte.
	oneClusterSampleBytes = 1 << 10
)

// profiler does nothing without a prefix.
type profiler struct {
	prefix string
	cpu    *os.File
}

func newProfiler(setup protocol.Setup) *profiler {
	if setup.ProfilePrefix != "" {
		runtime.MemProfileRate = heapSampleBytes
		if setup.Clusters == 1 {
			runtime.MemProfileRate = oneClusterSampleBytes
		}
	}
	return &profiler{prefix: setup.ProfilePrefix}
}

func (p *profiler) startCPU(phase string) (err error) {
	if p.prefix == "" {
		return nil
	}
	if p.cpu, err = os.Create(p.prefix + "." + phase + ".cpu.pprof"); err != nil {
		return err
	}
	return pprof.StartCPUProfile(p.cpu)
}

func (p *profiler) stopCPU() error {
	if p.prefix == "" {
		return nil
	}
	pprof.StopCPUProfile()
	return p.cpu.Close()
}

func (p *profiler) write(profile string) error {
	if p.prefix == "" {
		return nil
	}
	file, err := os.Create(p.prefix + "." + profile + ".pprof")
	if err != nil {
		return err
	}
	return errors.Join(pprof.Lookup(profile).WriteTo(file, 0), file.Close())
}
