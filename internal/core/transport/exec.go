package transport

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/pkg/apis/clientauthentication"
	"k8s.io/client-go/pkg/apis/clientauthentication/install"
	execauth "k8s.io/client-go/plugin/pkg/client/auth/exec"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const (
	// maxStdout has room for any token or certificate chain.
	maxStdout = 1 << 20
	// pipeDelay is how long a plugin's output is read after its exit. A browser that it has opened may hold the pipes for good.
	pipeDelay = 2 * time.Second
)

// credentials are what one run of a plugin gave. A token or a certificate may be missing, and expires may be zero.
type credentials struct {
	token, cert, key string
	expires          time.Time
}

// execPlugin runs a kubeconfig's exec, by the ExecCredential protocol. Two that are deeply equal give the same credentials.
// Its errors complete a sentence that starts with the plugin's name.
type execPlugin struct {
	config  *clientcmdapi.ExecConfig
	cluster *clientauthentication.Cluster
}

func newExecPlugin(config *rest.Config) (execPlugin, error) {
	p := execPlugin{config: config.ExecProvider, cluster: &clientauthentication.Cluster{Server: config.Host}}
	if !p.config.ProvideClusterInfo {
		return p, nil
	}
	var err error
	p.cluster, err = rest.ConfigToExecCluster(config)
	return p, err
}

// run returns once the plugin has exited, or has been killed at the end of ctx.
func (p execPlugin) run(ctx context.Context, stderr io.Writer) (*credentials, error) {
	scheme := runtime.NewScheme()
	install.Install(scheme)
	codecs := serializer.NewCodecFactory(scheme)
	kind := schema.FromAPIVersionAndKind(p.config.APIVersion, "ExecCredential")
	if !scheme.Recognizes(kind) || kind.Version == runtime.APIVersionInternal {
		return nil, fmt.Errorf("has the apiVersion %.80q; use %s/v1 or v1beta1", p.config.APIVersion, clientauthentication.GroupName)
	}
	if p.config.InteractiveMode == clientcmdapi.AlwaysExecInteractiveMode {
		return nil, errors.New("needs a terminal, and gets none; log in by hand, and set its interactiveMode to IfAvailable")
	}
	request := &clientauthentication.ExecCredential{}
	if p.config.ProvideClusterInfo {
		request.Spec.Cluster = p.cluster
	}
	info, err := runtime.Encode(codecs.LegacyCodec(kind.GroupVersion()), request)
	if err != nil {
		return nil, errors.New("cannot be given the cluster's exec extension; write that as JSON")
	}
	stdout, err := p.output(ctx, info, stderr)
	if err != nil {
		return nil, err
	}
	answer := &clientauthentication.ExecCredential{}
	// The decoder's error may quote the output.
	if _, got, err := codecs.UniversalDecoder().Decode(stdout, nil, answer); err != nil || *got != kind || answer.Status == nil {
		return nil, fmt.Errorf("printed no ExecCredential of %s with a status; check its apiVersion, and that it prints nothing else", p.config.APIVersion)
	}
	return credentialsOf(answer.Status)
}

func (p execPlugin) output(ctx context.Context, info []byte, stderr io.Writer) ([]byte, error) {
	ctx, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	cmd := exec.CommandContext(ctx, p.config.Command, p.config.Args...)
	if cmd.Err == nil && !allows(p.config.PluginPolicy, cmd.Path) {
		return nil, errors.New("is not allowed by the configuration's PluginPolicy")
	}
	cmd.Env = os.Environ()
	for _, variable := range p.config.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	cmd.Env = append(cmd.Env, "KUBERNETES_EXEC_INFO="+string(info))
	stdout := &boundedOutput{kill: kill}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, stderr, pipeDelay
	isolate(cmd)

	err := cmd.Run()
	switch exit, exited := errors.AsType[*exec.ExitError](err); {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("was killed: %w", context.Cause(ctx))
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return stdout.data.Bytes(), nil
	case exited && exit.Exited():
		return nil, fmt.Errorf("failed with exit code %d", exit.ExitCode())
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist):
		remedy := "install it where this process runs"
		if hint := oneLine(printable(p.config.InstallHint)); hint != "" {
			remedy = fmt.Sprintf("%.*s", maxQuote, hint)
		}
		return nil, errors.New("was not found; " + remedy)
	default:
		return nil, fmt.Errorf("failed: %.*s", maxQuote, oneLine(printable(err.Error())))
	}
}

// allows keeps the meaning that a PluginPolicy has in client-go, for a configuration that was made in Go.
func allows(policy clientcmdapi.PluginPolicy, path string) bool {
	if execauth.ValidatePluginPolicy(policy) != nil || policy.PolicyType == clientcmdapi.PluginPolicyDenyAll {
		return false
	}
	return policy.PolicyType != clientcmdapi.PluginPolicyAllowlist || slices.ContainsFunc(policy.Allowlist, func(entry clientcmdapi.AllowlistEntry) bool {
		found, err := exec.LookPath(entry.Command)
		return err == nil && found == path
	})
}

func credentialsOf(status *clientauthentication.ExecCredentialStatus) (*credentials, error) {
	c := &credentials{token: status.Token, cert: status.ClientCertificateData, key: status.ClientKeyData}
	if c.cert+c.key != "" {
		if _, err := tls.X509KeyPair([]byte(c.cert), []byte(c.key)); err != nil {
			return nil, errors.New("printed a client certificate and key that are not a pair in PEM")
		}
	} else if c.token == "" {
		return nil, errors.New("printed neither a token nor a client certificate")
	}
	if status.ExpirationTimestamp != nil {
		c.expires = status.ExpirationTimestamp.Time
	}
	return c, nil
}

var errLongOutput = fmt.Errorf("it printed more than %d bytes", maxStdout)

// boundedOutput kills a plugin that prints more than maxStdout.
type boundedOutput struct {
	data bytes.Buffer
	kill context.CancelCauseFunc
}

func (b *boundedOutput) Write(p []byte) (int, error) {
	if b.data.Len()+len(p) > maxStdout {
		b.kill(errLongOutput)
		return 0, errLongOutput
	}
	return b.data.Write(p)
}
