package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/skein/skein/internal/tail"
	"github.com/skein/skein/test/bench/internal/protocol"
)

const (
	subjectPackages = "github.com/skein/skein/test/bench/subjects/..."
	// processTimeout turns a subject that never sees every object into an error.
	processTimeout = 10 * time.Minute
	// exitPatience is how long an interrupted subject has to say how far it got.
	exitPatience = 10 * time.Second
	logKept      = 4 << 10
)

// buildSubjects makes a binary for each framework, so that neither holds the other's code.
func buildSubjects(ctx context.Context, dir string) error {
	build := exec.CommandContext(ctx, "go", "build", "-o", dir+string(filepath.Separator), subjectPackages)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("building the subjects: %w", err)
	}
	return nil
}

// process is a running subject.
type process struct {
	in  *json.Encoder
	out *json.Decoder
}

// withProcess runs a binary for as long as use does. What the binary logged is shown only with an error.
func withProcess(ctx context.Context, binary string, env []string, use func(context.Context, process) error) error {
	ctx, cancel := context.WithTimeout(ctx, processTimeout)
	defer cancel()
	logged := tail.Buffer{Size: logKept}
	cmd := exec.CommandContext(ctx, binary)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = env, &logged, exitPatience
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	err := use(ctx, process{in: json.NewEncoder(in), out: json.NewDecoder(out)})
	if err := errors.Join(err, in.Close(), cmd.Wait()); err != nil {
		return fmt.Errorf("%w\n%s", err, logged.String())
	}
	return nil
}

func (p process) setUp(setup protocol.Setup) (protocol.Reply, error) {
	if err := p.in.Encode(setup); err != nil {
		return protocol.Reply{}, err
	}
	return p.reply()
}

func (p process) ask(request protocol.Request) (protocol.Reply, error) {
	if err := p.in.Encode(request); err != nil {
		return protocol.Reply{}, err
	}
	return p.reply()
}

func (p process) reply() (reply protocol.Reply, err error) {
	if err = p.out.Decode(&reply); errors.Is(err, io.EOF) {
		err = errors.New("the subject ended without a reply")
	}
	return reply, err
}
