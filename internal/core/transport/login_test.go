package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/skein/skein/internal/util/goroutine"
)

const probeTimeout = 5 * time.Second

// loginFixture is a cluster whose plugin is a function, on a clock of its own. Its server refuses one token.
type loginFixture struct {
	t             *testing.T
	logins        *Logins
	remove        context.CancelFunc
	plugin        func(ctx context.Context, stderr io.Writer) (*credentials, error)
	runs, running atomic.Int32
	refused       atomic.Pointer[string]
	prompts       chan string
}

func withLogin(t *testing.T, test func(t *testing.T, f *loginFixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &loginFixture{t: t, prompts: make(chan string, 10)}
		f.refused.Store(new("none"))
		var goroutines goroutine.Group
		ctx, remove := context.WithCancel(t.Context())
		f.remove, f.logins = remove, NewLogins(ctx, &goroutines, func(message string) { f.prompts <- message })
		defer goroutines.Wait()
		defer remove()
		test(t, f)
	})
}

func (f *loginFixture) RoundTrip(req *http.Request) (*http.Response, error) {
	resp := &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"kind":"APIVersions"}`))}
	if req.Header.Get("Authorization") == "Bearer "+*f.refused.Load() {
		resp.StatusCode = http.StatusUnauthorized
	}
	return resp, nil
}

func (f *loginFixture) pool(command string) *Pool {
	pool, err := f.logins.NewPool(&rest.Config{Host: "https://member.test", Transport: f, ExecProvider: &clientcmdapi.ExecConfig{Command: command}})
	require.NoError(f.t, err)
	if login := f.logins.recent[0]; login.running == nil {
		login.exec = func(ctx context.Context, stderr io.Writer) (*credentials, error) {
			f.runs.Add(1)
			f.running.Add(1)
			defer f.running.Add(-1)
			return f.plugin(ctx, stderr)
		}
	}
	return pool
}

// probe uses a new pool, as an attempt to connect does.
func (f *loginFixture) probe(command string) error {
	pool := f.pool(command)
	defer pool.Close(nil)
	return pool.Probe(f.t.Context(), probeTimeout)
}

// gives has the plugin take some time, and then give a token with the run's number, which lasts an hour.
func (f *loginFixture) gives(after time.Duration) {
	f.plugin = func(context.Context, io.Writer) (*credentials, error) {
		time.Sleep(after)
		return &credentials{token: fmt.Sprint("token-", f.runs.Load()), expires: time.Now().Add(time.Hour)}, nil
	}
}

func hangs(ctx context.Context, stderr io.Writer) (*credentials, error) {
	if _, err := io.WriteString(stderr, "Open https://login.test and enter ABCD-1234\n"); err != nil {
		return nil, err
	}
	<-ctx.Done()
	return nil, fmt.Errorf("was killed: %w", context.Cause(ctx))
}

func TestCredentialsOutlastPoolsUntilTheyExpire(t *testing.T) {
	withLogin(t, func(t *testing.T, f *loginFixture) {
		f.gives(12 * time.Second)
		pool := f.pool("login")
		var requests sync.WaitGroup
		for range 10 {
			requests.Go(func() { assert.NoError(t, pool.Probe(t.Context(), probeTimeout)) })
		}
		requests.Wait()
		time.Sleep(59 * time.Minute)
		require.NoError(t, f.probe("login"))
		require.EqualValues(t, 1, f.runs.Load())
		time.Sleep(time.Minute)
		require.NoError(t, pool.Probe(t.Context(), probeTimeout))
		require.EqualValues(t, 2, f.runs.Load())
	})
}

func TestPluginOutlastsTheProbeThatStartedIt(t *testing.T) {
	withLogin(t, func(t *testing.T, f *loginFixture) {
		f.gives(50 * time.Second)
		require.ErrorContains(t, f.probe("login"), "the login plugin login has not finished")
		require.NoError(t, f.probe("login"))
		require.EqualValues(t, 1, f.runs.Load())
	})
}

func TestRefusedCredentialsAreRenewed(t *testing.T) {
	withLogin(t, func(t *testing.T, f *loginFixture) {
		f.gives(0)
		require.NoError(t, f.probe("login"))
		time.Sleep(minRunPause)
		f.refused.Store(new("token-1"))
		require.ErrorIs(t, f.probe("login"), ErrRefused)
		require.NoError(t, f.probe("login"))
	})
}

func TestUselessPluginIsNotRunInATightLoop(t *testing.T) {
	for name, c := range map[string]struct {
		gives    *credentials
		err      error
		mostRuns int32
	}{
		"it fails":              {nil, errors.New("failed"), 16},
		"its token is refused":  {&credentials{token: "none"}, nil, 16},
		"its token has expired": {&credentials{token: "old", expires: time.Unix(1, 0)}, nil, 300},
	} {
		withLogin(t, func(t *testing.T, f *loginFixture) {
			f.plugin = func(context.Context, io.Writer) (*credentials, error) { return c.gives, c.err }
			pool := f.pool("login")
			for range 1200 {
				require.Equal(t, name == "its token has expired", pool.Probe(t.Context(), probeTimeout) == nil, name)
				time.Sleep(250 * time.Millisecond)
			}
			require.LessOrEqual(t, f.runs.Load(), c.mostRuns, name)
			f.gives(0)
			time.Sleep(maxRunPause)
			require.NoError(t, f.probe("login"), name)
		})
	}
}

func TestHungPluginIsShownAndKilled(t *testing.T) {
	withLogin(t, func(t *testing.T, f *loginFixture) {
		const said = "; it said: Open https://login.test and enter ABCD-1234"
		f.plugin = hangs
		began := time.Now()
		require.ErrorContains(t, f.probe("login"), "has not finished: no answer within 30s: context deadline exceeded"+said)
		require.Equal(t, "the login plugin login is still running"+said, <-f.prompts)
		time.Sleep(runTimeout - time.Since(began) - time.Second)
		require.EqualError(t, f.probe("login"), "the login plugin login was killed: it did not finish within 2m0s"+said)
		require.Empty(t, f.prompts)
		require.EqualValues(t, 1, f.runs.Load())

		time.Sleep(minRunPause)
		require.ErrorIs(t, f.probe("login"), ErrPlugin)
		require.EqualValues(t, 1, f.running.Load())
		f.remove()
		synctest.Wait()
		require.Zero(t, f.running.Load())
	})
}

func TestEditKillsAHungPlugin(t *testing.T) {
	withLogin(t, func(t *testing.T, f *loginFixture) {
		f.plugin = hangs
		require.ErrorIs(t, f.probe("login"), ErrPlugin)
		_, err := f.logins.NewPool(&rest.Config{Host: "https://member.test", BearerToken: "token"})
		require.NoError(t, err)
		synctest.Wait()
		require.Zero(t, f.running.Load())
	})
}

func TestFailingRotationKeepsTheCredentialsInUse(t *testing.T) {
	withLogin(t, func(t *testing.T, f *loginFixture) {
		f.gives(0)
		require.NoError(t, f.probe("old"))
		f.plugin = hangs
		for range 2 {
			require.ErrorIs(t, f.probe("new"), ErrPlugin)
			require.NoError(t, f.probe("old"))
		}
		require.EqualValues(t, 2, f.runs.Load())
	})
}

func TestStaticCredentialsWinOverAPlugin(t *testing.T) {
	withLogin(t, func(t *testing.T, f *loginFixture) {
		pool, err := f.logins.NewPool(&rest.Config{Host: "https://member.test", Transport: f, BearerToken: "token", ExecProvider: &clientcmdapi.ExecConfig{}})
		require.NoError(t, err)
		require.NoError(t, pool.Probe(t.Context(), probeTimeout))
	})
}
