//go:build unix

package transport

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// isolate keeps a plugin from the terminal, and has the end of its context kill the programs that it has started too.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error {
		err := syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		if errors.Is(err, syscall.ESRCH) {
			return os.ErrProcessDone
		}
		return err
	}
}
