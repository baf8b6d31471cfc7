// Package process runs programs for the end-to-end suites.
package process

import (
	"bytes"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skein/skein/test/internal/await"
)

// Process is a running program. It is interrupted when the test ends, at the latest.
type Process struct {
	Stdout, Stderr Output

	t    testing.TB
	cmd  *exec.Cmd
	done chan struct{}
}

// Start runs a program with env added to the environment.
func Start(t testing.TB, env []string, program string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: exec.CommandContext(t.Context(), program, args...), done: make(chan struct{})}
	p.cmd.Env = append(os.Environ(), env...)
	p.cmd.Stdout, p.cmd.Stderr = &p.Stdout, &p.Stderr
	p.cmd.Cancel, p.cmd.WaitDelay = func() error { return p.cmd.Process.Signal(os.Interrupt) }, time.Minute
	require.NoError(t, p.cmd.Start())
	go func() {
		defer close(p.done)
		if err := p.cmd.Wait(); p.cmd.ProcessState == nil {
			t.Errorf("waiting for %s: %v", program, err)
		}
	}()
	t.Cleanup(func() {
		<-p.done
		assert.NotContains(t, p.Stderr.String(), "DATA RACE")
		if t.Failed() {
			t.Logf("%q\n%s\n%s", args, p.Stdout.String(), p.Stderr.String())
		}
	})
	return p
}

// Wait returns the exit code.
func (p *Process) Wait() int {
	p.t.Helper()
	await.Value(p.t, p.done)
	return p.cmd.ProcessState.ExitCode()
}

// Interrupt does what Ctrl-C does, and requires the program to end with success.
func (p *Process) Interrupt() {
	p.t.Helper()
	p.Stop(os.Interrupt)
}

// Stop sends a signal, and requires the program to end with success.
func (p *Process) Stop(signal os.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(signal))
	require.Zero(p.t, p.Wait())
}

// Kill ends the program with no chance to clean up.
func (p *Process) Kill() {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Kill())
	p.Wait()
}

// Output is what a program has written so far.
type Output struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.String()
}

// Await waits until the output matches pattern.
func (o *Output) Await(t testing.TB, pattern string) {
	t.Helper()
	await.That(t, func(c *assert.CollectT) { assert.Regexp(c, pattern, o.String()) })
}
