package transport

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func quoted(t *testing.T, text string) string {
	t.Helper()
	t.Setenv("INHERITED_SECRET", "from the process")
	config := &clientcmdapi.ExecConfig{
		Args: []string{"get-token", "--login", "devicecode", "--cluster-name=production", "--client-secret", "-abc", "--pin=opensesame", "positional", "--legacy"},
		Env:  []clientcmdapi.ExecEnvVar{{Name: "AWS_PROFILE", Value: "engineering"}, {Name: "DEBUG", Value: "1"}, {Name: "OTHER", Value: "two\nlines of it"}},
	}
	var tail stderrTail
	_, err := io.WriteString(&tail, text)
	require.NoError(t, err)
	return tail.quote(secretsOf(config))
}

func TestWhatAPersonNeedsIsQuoted(t *testing.T) {
	for _, text := range []string{
		"To sign in, open https://microsoft.com/devicelogin and enter the code F7K2QX9ZB to authenticate.",
		"Open https://sso.example.com/activate?user_code=WDJB-MJHT",
		"The config profile (engineering) could not be found",
		"get-token --legacy for production with devicecode: 1 error",
		"failed to get token: DeviceCodeCredential: the token has expired, and credentials are missing.",
		"AADSTS7000215: Invalid client secret provided. Trace ID: 0b1c2d3e-aaaa-4bbb-8ccc-1234567890ab",
		"arn:aws:iam::123456789012:role/hub may not read the token /var/run/secrets/eks.amazonaws.com/serviceaccount/token",
	} {
		assert.Equal(t, text, quoted(t, text))
	}
}

func TestCredentialsAreNotQuoted(t *testing.T) {
	const key = "-----BEGIN EC PRIVATE KEY-----\nbody\nend==\n-----END EC PRIVATE KEY-----"
	filler := strings.Repeat(" ", maxStderr-len("sesame last"))
	for _, c := range [][2]string{
		{"\x1b[31mred\x1b[0m\r\n\x00\u202enext\a", "red next"},
		{"a -abc, opensesame, positional, two\nlines of it, from the process", "a #, #, #, #, #"},
		{"open\x1b[1msesame", "#"},
		{"bad " + key + " here", "bad # here"},
		{"bad " + key[:35], "bad #"},
		{key[31:] + " here", "# here"},
		{"got eyJhbGc.eyJzdWI.c2ln here", "got # here"},
		{"Authorization: Basic dTpw sent", "Authorization: Basic # sent"},
		{"sent Bearer hush-hush.", "sent Bearer #."},
		{`{"access_token": "a b", "kind": "c"}`, `{"access_token": #, "kind": "c"}`},
		{"POST /t?client_secret=a&scope=b", "POST /t?client_secret=#&scope=b"},
		{"password: swordfish", "password: #"},
		{"the token is s3cr3t-value", "the token is #"},
		{"via https://me:pass@proxy.test/", "via https://me:#@proxy.test/"},
		{"used aBcdefGHijk/L7MNOPQ/rStuVwxYZabcdEFGHIJK", "used #"},
		{"used abcdef.0123456789abcdef", "used abcdef.#"},
		{"opensesame" + filler + " last", "last"},
	} {
		assert.Equal(t, strings.ReplaceAll(c[1], "#", mask), quoted(t, c[0]))
	}
}
