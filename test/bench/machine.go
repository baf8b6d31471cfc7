package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// describeMachine names the hardware and the versions that the figures depend on.
func describeMachine(server *rest.Config) (string, error) {
	processor, processorErr := procField("/proc/cpuinfo", "model name")
	memory, memoryErr := procField("/proc/meminfo", "MemTotal")
	versions, clientErr := discovery.NewDiscoveryClientForConfig(server)
	if err := errors.Join(processorErr, memoryErr, clientErr); err != nil {
		return "", err
	}
	var kibibytes float64
	if _, err := fmt.Sscan(memory, &kibibytes); err != nil {
		return "", fmt.Errorf("reading MemTotal: %w", err)
	}
	kubernetes, err := versions.ServerVersion()
	if err != nil {
		return "", err
	}
	parts := []string{
		strings.TrimSpace(fmt.Sprintf("%d cores %s", runtime.NumCPU(), processor)), fmt.Sprintf("%.0f GiB", kibibytes/(1<<20)),
		runtime.GOOS + "/" + runtime.GOARCH, runtime.Version(), "kube-apiserver " + kubernetes.GitVersion,
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if name := strings.TrimPrefix(module.Path, "sigs.k8s.io/"); name == "controller-runtime" || name == "multicluster-runtime" {
				parts = append(parts, name+" "+module.Version)
			}
		}
	}
	return strings.Join(parts, ", "), nil
}

// procField returns nothing for a field that this architecture lacks.
func procField(path, field string) (string, error) {
	content, err := os.ReadFile(path)
	for line := range strings.Lines(string(content)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == field {
			return strings.TrimSpace(value), nil
		}
	}
	return "", err
}
