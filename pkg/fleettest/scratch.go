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

// cleanupScript waits for its input to close, which happens however this process ends. Each server has a
// process group of its own, so the script finds them by the folder they use.
const cleanupScript = `read -r _; pkill -KILL -f -- "--(data|cert)-dir=.*/$NAME/"; rm -rf -- "$FOLDER"`

// scratch is a temporary folder for servers. If this process dies, as on a test's timeout, they are killed and it is deleted.
type scratch struct {
	dir     string
	cleanup *exec.Cmd
	stdin   io.Closer // of cleanup
}

func newScratch(ctx context.Context) (*scratch, error) {
	s := &scratch{dir: filepath.Join(os.TempDir(), uniqueName("fleettest"))}
	s.cleanup = exec.CommandContext(context.WithoutCancel(ctx), "sh", "-c", cleanupScript)
	s.cleanup.SysProcAttr = ownGroup()
	s.cleanup.Env = append(os.Environ(), "FOLDER="+s.dir, "NAME="+filepath.Base(s.dir))
	if err := os.Mkdir(s.dir, 0o700); err != nil {
		return nil, fmt.Errorf("the servers need a writable temporary folder, which TMPDIR can name: %w", err)
	}
	var err error
	if s.stdin, err = s.cleanup.StdinPipe(); err == nil {
		err = s.cleanup.Start()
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
	if err := errors.Join(s.stdin.Close(), s.cleanup.Wait()); err != nil {
		return fmt.Errorf("removing %s: %w", s.dir, err)
	}
	return nil
}
