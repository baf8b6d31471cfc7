package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"runtime"
	"strings"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// DescribeMachine names the hardware and the versions that the figures depend on, with those of modules.
func DescribeMachine(ctx context.Context, server *rest.Config, modules ...string) (string, error) {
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
	// This binary does not link every module that its subjects do.
	listed, err := exec.CommandContext(ctx, "go", append([]string{"list", "-m"}, modules...)...).Output()
	if err != nil {
		return "", fmt.Errorf("listing the modules' versions: %w", err)
	}
	for line := range strings.Lines(string(listed)) {
		parts = append(parts, path.Base(strings.TrimSpace(line)))
	}
	return strings.Join(parts, ", "), nil
}

// procField returns nothing for a field that this architecture lacks.
func procField(file, field string) (string, error) {
	content, err := os.ReadFile(file)
	for line := range strings.Lines(string(content)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == field {
			return strings.TrimSpace(value), nil
		}
	}
	return "", err
}
