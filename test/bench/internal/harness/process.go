// Package harness is what the benchmarks share to run servers and subjects.
package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/internal/testenv"
)

const (
	// ProcessTimeout is the usual timeout. It turns a subject that never sees every object into an error.
	ProcessTimeout = 10 * time.Minute
	// exitTimeout is how long an interrupted subject has to say how far it got.
	exitTimeout = 10 * time.Second
	logKept     = 4 << 10
)

// Build puts a binary for each of packages into dir, so that no subject holds another's code.
func Build(ctx context.Context, dir, packages string) error {
	build := exec.CommandContext(ctx, "go", "build", "-o", dir+string(filepath.Separator), packages)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("building the subjects: %w", err)
	}
	return nil
}

// Process is a running subject. It takes one Setup and then Requests, as lines of JSON, and gives a Reply to each.
type Process[Setup, Request, Reply any] struct {
	in  *json.Encoder
	out *json.Decoder
}

// WithProcess runs a binary for as long as use does, up to timeout. What the binary logged is shown only with an error.
func WithProcess[Setup, Request, Reply any](ctx context.Context, binary string, env []string, timeout time.Duration, use func(context.Context, Process[Setup, Request, Reply]) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	logged := testenv.Tail{Size: logKept}
	cmd := exec.CommandContext(ctx, binary)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = env, &logged, exitTimeout
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	err := use(ctx, Process[Setup, Request, Reply]{in: json.NewEncoder(in), out: json.NewDecoder(out)})
	if err := errors.Join(err, in.Close(), cmd.Wait()); err != nil {
		return fmt.Errorf("%w\n%s", err, logged.String())
	}
	return nil
}

// SetUp starts the subject's work.
func (p Process[Setup, Request, Reply]) SetUp(setup Setup) (reply Reply, err error) {
	if err := p.in.Encode(setup); err != nil {
		return reply, err
	}
	return p.reply()
}

// Ask waits for the reply to request.
func (p Process[Setup, Request, Reply]) Ask(request Request) (reply Reply, err error) {
	if err := p.in.Encode(request); err != nil {
		return reply, err
	}
	return p.reply()
}

func (p Process[Setup, Request, Reply]) reply() (reply Reply, err error) {
	if err = p.out.Decode(&reply); errors.Is(err, io.EOF) {
		err = errors.New("the subject ended without a reply")
	}
	return reply, err
}

// Environment returns this process's, for a subject, which is measured with the garbage collector's defaults.
func Environment() []string {
	return slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "GOGC=") || strings.HasPrefix(setting, "GOMEMLIMIT=")
	})
}
