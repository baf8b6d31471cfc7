package transport

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/skein/skein/internal/util/redact"
)

const (
	// maxStderr is how much of the end of a plugin's standard error is kept. It has room for a whole private key, which can then be recognized.
	maxStderr = 8 << 10
	// maxQuote is how much of that a message has, in characters.
	maxQuote = 600
	// minNamedSecret keeps a value such as "1" from masking every digit.
	minNamedSecret = 3

	mask       = "[redacted]"
	secretWord = `(?:secret|token|passw|passphrase|key|credential|signature|assertion)`
)

var (
	secretName = regexp.MustCompile(`(?i)` + secretWord)
	// publicName matches the flags and variables whose values a reader needs, to find the fault or to log in.
	publicName = regexp.MustCompile(`(?i)profile|region|cluster|project|role|tenant|environment|login|issuer|(?:client|server).id|^-i$`)

	escapeSequence = regexp.MustCompile(`\x1b\[[0-9;?]*[ -/]*[@-~]`)
	// A PEM block may have lost its start to maxStderr, or not have its end yet.
	pemBlock = regexp.MustCompile(`(?s)-----BEGIN .*?(?:-----END [A-Z0-9 ]*-----|$)|^[\w+/=\s\\]*-----END [A-Z0-9 ]*-----`)
	// These are masked but for their first group.
	labelledSecret = regexp.MustCompile(`(?i)(authorization["']?[:=] *["'\[]?(?:\w+ +)?|` + secretWord + `[\w-]*(?:=|["'] *[:=] *)|passw\w*: +)(?:"[^"]*"|'[^']*'|[^\s"'&]+)`)
	urlPassword    = regexp.MustCompile(`(://[^\s/:@]*:)[^\s/]*@`)
	jwt            = regexp.MustCompile(`eyJ[\w-]+\.[\w.-]+`)
	// In prose, what follows "token" is masked only if it is neither a word nor a path.
	proseSecret = regexp.MustCompile(`(?i)((?:bearer|` + secretWord + `)\w*(?: is)?:? +["']?)(\w[\w.~+/=-]{6,}[\w=])`)
	word        = regexp.MustCompile(`^[A-Za-z]{1,32}$`)
	longRun     = regexp.MustCompile(`[\w+/=-]{16,}`)
)

// stderrTail keeps the end of a plugin's standard error. It is safe for concurrent use.
type stderrTail struct {
	mu        sync.Mutex
	data      []byte
	truncated bool
}

func (t *stderrTail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	if excess := len(t.data) - maxStderr; excess > 0 {
		t.data, t.truncated = append(t.data[:0], t.data[excess:]...), true
	}
	return len(p), nil
}

// quote returns one line that is fit for a status: it has none of the secrets, and nothing that looks like a credential.
func (t *stderrTail) quote(secrets []string) string {
	t.mu.Lock()
	text, truncated := string(t.data), t.truncated
	t.mu.Unlock()
	if truncated {
		// The first word may be the end of a secret, which would not be recognized.
		text = strings.TrimLeftFunc(text, func(r rune) bool { return !unicode.IsSpace(r) })
	}
	line := []rune(oneLine(withoutSecrets(printable(text), secrets)))
	if len(line) > maxQuote {
		return "..." + string(line[len(line)-maxQuote:])
	}
	return string(line)
}

// printable drops colours, and turns every space and control character into a plain space.
func printable(text string) string {
	return redact.Printable(escapeSequence.ReplaceAllString(text, ""))
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func withoutSecrets(text string, secrets []string) string {
	var pairs []string
	// The longest goes first, since one secret may start with another.
	for _, secret := range slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		if secret = strings.TrimSpace(printable(secret)); secret != "" {
			pairs = append(pairs, secret, mask)
		}
	}
	text = strings.NewReplacer(pairs...).Replace(text)
	text = pemBlock.ReplaceAllString(text, mask)
	text = jwt.ReplaceAllString(text, mask)
	text = urlPassword.ReplaceAllString(text, "${1}"+mask+"@")
	text = labelledSecret.ReplaceAllString(text, "${1}"+mask)
	text = proseSecret.ReplaceAllStringFunc(text, func(match string) string {
		if parts := proseSecret.FindStringSubmatch(match); !word.MatchString(parts[2]) {
			return parts[1] + mask
		}
		return match
	})
	return longRun.ReplaceAllStringFunc(text, func(run string) string {
		if looksRandom(run) {
			return mask
		}
		return run
	})
}

// looksRandom tells a key in hex or base64 from a path, a UUID or an error's name.
func looksRandom(run string) bool {
	const longPart, longBase64 = 16, 32
	has := strings.ContainsFunc
	if len(run) >= longBase64 && run[0] != '/' && has(run, unicode.IsDigit) && has(run, unicode.IsUpper) && has(run, unicode.IsLower) {
		return true
	}
	parts := strings.FieldsFunc(run, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return slices.ContainsFunc(parts, func(part string) bool {
		return len(part) >= longPart && has(part, unicode.IsDigit) && has(part, unicode.IsLetter)
	})
}

// secretsOf returns the values that a plugin is given and that may be secret.
func secretsOf(config *clientcmdapi.ExecConfig) (secrets []string) {
	add := func(name, value string) {
		if secretName.MatchString(name) && len(value) >= minNamedSecret || !publicName.MatchString(name) && len(value) >= minCredentials {
			secrets = append(secrets, value)
		}
	}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); secretName.MatchString(name) && len(value) >= minCredentials {
			secrets = append(secrets, value)
		}
	}
	for _, variable := range config.Env {
		add(variable.Name, variable.Value)
	}
	var flag string // that the next argument may be the value of
	for _, arg := range config.Args {
		name, value, inline := strings.Cut(arg, "=")
		if arg != "get-token" && (!strings.HasPrefix(arg, "-") || secretName.MatchString(flag)) {
			add(flag, arg)
		}
		switch flag = ""; {
		case inline:
			add(name, value)
		case strings.HasPrefix(arg, "-"):
			flag = arg
		}
	}
	return secrets
}
