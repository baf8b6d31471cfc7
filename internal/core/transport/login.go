package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/skein/skein/internal/core/workqueue"
)

const (
	// runTimeout gives a person the time to enter a device code.
	runTimeout = 2 * time.Minute
	// The pause between two runs doubles until the server accepts what one of them gave.
	minRunPause, maxRunPause = time.Second, 30 * time.Second
	// promptInterval is how often a running plugin's standard error is looked at.
	promptInterval = 500 * time.Millisecond
)

var (
	errRunTimeout = fmt.Errorf("it did not finish within %v", runTimeout)
	errSuperseded = errors.New("the cluster has another configuration")
)

// login keeps one plugin's credentials for one cluster, and has one run at a time to renew them.
type login struct {
	owner  *Logins
	plugin execPlugin
	exec   func(ctx context.Context, stderr io.Writer) (*credentials, error)

	mu      sync.Mutex
	running *run
	latest  *credentials // from the last run that succeeded
	refused bool         // whether the server has answered latest with a 401
	err     error        // of the last run
	ended   time.Time    // when the last run did
	pause   time.Duration
	runs    int // since the server last accepted latest
}

// run is one execution of the plugin. It outlasts the request that started it, so that a slow plugin gets to finish.
type run struct {
	stderr  stderrTail
	secrets []string
	kill    context.CancelCauseFunc
	done    chan struct{}
}

// credentials waits for the plugin if there are none that are valid.
func (l *login) credentials(ctx context.Context) (*credentials, error) {
	for {
		current, r, err := l.currentOrRun(ctx)
		if r == nil {
			return current, err
		}
		select {
		case <-r.done:
		case <-ctx.Done():
			return nil, l.describe(r, fmt.Errorf("has not finished: %w", context.Cause(ctx)))
		}
	}
}

func (l *login) currentOrRun(ctx context.Context) (*credentials, *run, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	valid := l.latest != nil && !l.refused && (l.latest.expires.IsZero() || time.Now().Before(l.latest.expires))
	switch {
	case l.running != nil:
		return nil, l.running, nil
	case l.err == nil && valid || time.Since(l.ended) < l.pause:
		// Within the pause, even credentials that seem to have expired are sent. The server's clock decides.
		return l.latest, nil, l.err
	case ctx.Err() != nil:
		return nil, nil, context.Cause(ctx)
	}

	runCtx, kill := context.WithCancelCause(l.owner.ctx)
	r := &run{secrets: secretsOf(l.plugin.config), kill: kill, done: make(chan struct{})}
	if l.latest != nil {
		r.secrets = append(r.secrets, l.latest.token)
	}
	if runCtx.Err() != nil || !l.owner.goroutines.Go(func() { l.finish(runCtx, r) }) {
		kill(ErrNotConnected)
		return nil, nil, context.Cause(runCtx)
	}
	l.running = r
	return nil, r, nil
}

// finish carries out a run, and records its result.
func (l *login) finish(ctx context.Context, r *run) {
	defer close(r.done)
	defer r.kill(nil)
	defer time.AfterFunc(runTimeout, func() { r.kill(errRunTimeout) }).Stop()

	var prompts sync.WaitGroup
	running, stop := context.WithCancel(ctx)
	prompts.Go(func() { l.showPrompts(running, r) })
	result, err := l.exec(ctx, &r.stderr)
	stop()
	prompts.Wait()
	if err != nil {
		err = l.describe(r, err)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.running = nil
	if errors.Is(err, errSuperseded) {
		return // Whoever still waits starts another run.
	}
	if l.err = err; err == nil {
		l.latest, l.refused = result, false
	}
	l.runs++
	l.ended, l.pause = time.Now(), workqueue.Backoff{Min: minRunPause, Max: maxRunPause}.Delay(l.runs)
}

// showPrompts passes on what the plugin says, until ctx ends. It leaves out the last words of one that exits at once.
func (l *login) showPrompts(ctx context.Context, r *run) {
	ticker := time.NewTicker(promptInterval)
	defer ticker.Stop()
	var earlier, shown string
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		said := r.stderr.quote(r.secrets)
		if earlier != "" && said != shown {
			shown = said
			l.owner.prompt(l.describe(r, errors.New("is still running")).Error())
		}
		earlier = said
	}
}

// describe puts the plugin's name before err, and what the run has said after it.
func (l *login) describe(r *run, err error) error {
	// Someone may have put the arguments, and with them a credential, into the command.
	name, _, _ := strings.Cut(printable(l.plugin.config.Command), " ")
	said := r.stderr.quote(r.secrets)
	if said != "" {
		said = "; it said: " + said
	}
	return fmt.Errorf("%w %.200s %w%s", ErrPlugin, name, err, said)
}

// answered records whether the server took the credentials that a request was sent with.
func (l *login) answered(sent *credentials, accepted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case sent != l.latest || l.err != nil:
	case accepted:
		l.runs, l.pause = 0, minRunPause
	default:
		l.refused = true
	}
}

// interrupt kills the run, if there is one, and does not count that as a failure.
func (l *login) interrupt() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running != nil {
		l.running.kill(errSuperseded)
	}
}
