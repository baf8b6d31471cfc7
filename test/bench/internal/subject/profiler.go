package subject

import (
	"errors"
	"os"
	"runtime"
	"runtime/pprof"
)

// heapSampleBytes is fine enough to show what an idle cluster holds.
const heapSampleBytes = 32 << 10

// profiler does nothing without a prefix.
type profiler struct {
	prefix string
	cpu    *os.File
}

func newProfiler(prefix string) *profiler {
	if prefix != "" {
		runtime.MemProfileRate = heapSampleBytes
	}
	return &profiler{prefix: prefix}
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

func (p *profiler) writeHeap() error {
	if p.prefix == "" {
		return nil
	}
	file, err := os.Create(p.prefix + ".heap.pprof")
	if err != nil {
		return err
	}
	return errors.Join(pprof.WriteHeapProfile(file), file.Close())
}
