package chaos_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"time"
)

// process is a running controller, as the test sees it. One goroutine at a time may use it.
type process struct {
	name     string
	cmd      *exec.Cmd
	input    io.WriteCloser
	reports  chan report
	stopping atomic.Pointer[time.Time] // when the test asked it to end
	done     chan struct{}
	exit     error // set when done is closed
}

// startProcess feeds the controller's journal to c, and appends its log to logs.
func startProcess(ctx context.Context, name string, cfg config, logs *os.File, c *checker) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &process{name: name, cmd: exec.CommandContext(ctx, self), reports: make(chan report, 1), done: make(chan struct{})}
	p.cmd.Env = append(os.Environ(), controllerVariable+"=1", "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	p.cmd.Stderr = logs
	if p.input, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.done)
		p.exit = errors.Join(p.follow(output, c), p.cmd.Wait())
		if asked := p.stopping.Load(); asked != nil {
			c.processEnded(name, *asked)
		} else if ctx.Err() == nil {
			c.processDied(name, p.exit)
		}
	}()
	return p, json.NewEncoder(p.input).Encode(cfg)
}

func (p *process) follow(output io.Reader, c *checker) error {
	for lines := json.NewDecoder(output); ; {
		var m message
		switch err := lines.Decode(&m); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return errors.Join(fmt.Errorf("reading the journal: %w", err), p.cmd.Process.Kill())
		case m.Entry != nil:
			c.observe(p.name, *m.Entry)
		default:
			p.reports <- *m.Report
		}
	}
}

// ask returns the answer to cmd. By then the checker has all that the process wrote before it.
func (p *process) ask(cmd command) (report, error) {
	if err := json.NewEncoder(p.input).Encode(cmd); err != nil {
		return report{}, fmt.Errorf("%s: %w", p.name, err)
	}
	select {
	case answer := <-p.reports:
		return answer, nil
	case <-p.done:
		return report{}, fmt.Errorf("%s has ended", p.name)
	case <-time.After(waitTimeout):
		return report{}, fmt.Errorf("%s does not answer", p.name)
	}
}

func (p *process) stop() error {
	p.stopping.Store(new(time.Now()))
	if err := p.input.Close(); err != nil {
		return err
	}
	select {
	case <-p.done:
		return p.exit
	case <-time.After(waitTimeout):
		return fmt.Errorf("%s does not stop", p.name)
	}
}

func (p *process) kill() error {
	p.stopping.Store(new(time.Now()))
	if err := p.cmd.Process.Kill(); err != nil {
		return err
	}
	<-p.done
	return nil
}
