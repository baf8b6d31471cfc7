package fleettest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// sweep waits for its input to close, which the system sees to however this process ends. envtest gives
// each server a process group of its own and tells nobody its ID, so they are found by the folder they use.
const sweep = `read -r _; pkill -KILL -f -- "--(data|cert)-dir=.*/$NAME/"; rm -rf -- "$FOLDER"`

// scratch is a folder for servers. If this process dies, as on a test's timeout, it goes and takes them along.
type scratch struct {
	dir      string
	sweeper  *exec.Cmd
	lifeline io.Closer
}

func newScratch(ctx context.Context) (*scratch, error) {
	s := &scratch{dir: filepath.Join(os.TempDir(), uniqueName("fleettest"))}
	s.sweeper = exec.CommandContext(context.WithoutCancel(ctx), "sh", "-c", sweep)
	s.sweeper.SysProcAttr = ownGroup()
	s.sweeper.Env = append(os.Environ(), "FOLDER="+s.dir, "NAME="+filepath.Base(s.dir))
	if err := os.Mkdir(s.dir, 0o700); err != nil {
		return nil, err
	}
	var err error
	if s.lifeline, err = s.sweeper.StdinPipe(); err == nil {
		err = s.sweeper.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("arranging the servers' clean-up: %w", err), os.Remove(s.dir))
	}
	return s, nil
}

func (s *scratch) subfolder(name string) (string, error) {
	dir := filepath.Join(s.dir, name)
	return dir, os.Mkdir(dir, 0o700)
}

func (s *scratch) remove() error {
	if err := errors.Join(s.lifeline.Close(), s.sweeper.Wait()); err != nil {
		return fmt.Errorf("removing %s: %w", s.dir, err)
	}
	return nil
}
