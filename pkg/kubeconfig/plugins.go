package kubeconfig

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// plugin is the use of a cloud's program that only gets a token. Its other subcommands and flags can run programs, write files or send a file to any host.
type plugin struct {
	subcommand []string
	// flags take a value, and switches do not.
	flags, switches []string
	aliases         map[string]string
}

func knownPlugin(name string) (plugin, bool) {
	switch name {
	case "aws":
		return plugin{
			subcommand: []string{"eks", "get-token"},
			flags:      []string{"--cluster-name", "--cluster-id", "--region", "--role-arn", "--profile", "--output"},
			aliases:    map[string]string{"--role": "--role-arn"},
		}, true
	case "aws-iam-authenticator":
		return plugin{
			subcommand: []string{"token"},
			flags:      []string{"--cluster-id", "--region", "--role", "--external-id", "--session-name"},
			switches:   []string{"--forward-session-name", "--cache"},
			aliases:    map[string]string{"-i": "--cluster-id", "-r": "--role", "-e": "--external-id", "-s": "--session-name"},
		}, true
	case "gke-gcloud-auth-plugin":
		return plugin{
			flags:    []string{"--account", "--project", "--location", "--cluster", "--impersonate_service_account"},
			switches: []string{"--use_application_default_credentials", "--use_edge_cloud"},
		}, true
	case "kubelogin":
		return plugin{
			subcommand: []string{"get-token"},
			flags: []string{
				"--login", "--environment", "--server-id", "--tenant-id", "--client-id", "--client-secret",
				"--username", "--password", "--identity-resource-id", "--pop-claims",
			},
			switches: []string{"--legacy", "--pop-enabled"},
			aliases:  map[string]string{"-l": "--login", "-e": "--environment", "-t": "--tenant-id"},
		}, true
	default:
		return plugin{}, false
	}
}

// flagName returns the long name of the flag in arg, without its value.
func (p plugin) flagName(arg string) string {
	name, _, _ := strings.Cut(arg, "=")
	if long, ok := p.aliases[name]; ok {
		return long
	}
	return name
}

// check allows the plugin's flags, and as much of its subcommand as an entry's own arguments may have left. It quotes no value.
func (p plugin) check(args []string) error {
	var words []string
	for n := 0; n < len(args); n++ {
		switch name := p.flagName(args[n]); {
		case !isFlag(name):
			words = append(words, args[n])
		case slices.Contains(p.switches, name):
		case slices.Contains(p.flags, name):
			_, value, inline := strings.Cut(args[n], "=")
			if !inline && n+1 < len(args) {
				n++
				value = args[n]
			}
			if !inline && isFlag(value) || !isPlainValue(name, value) {
				return fmt.Errorf("a value for the flag %q that is not a plain name", name)
			}
		case strings.HasPrefix(name, "--"):
			return fmt.Errorf("the flag %.80q", name)
		default:
			return fmt.Errorf("the flag %.2q", name) // A short flag's value can follow with no separator.
		}
	}
	if len(words) > len(p.subcommand) || !slices.Equal(words, p.subcommand[len(p.subcommand)-len(words):]) {
		return fmt.Errorf("arguments other than %q", strings.Join(append(p.subcommand, "[flags]"), " "))
	}
	return nil
}

// isIdentityVariable holds for the variables that only choose an identity or a region. None of them names a file, a program or a host.
func isIdentityVariable(name string) bool {
	switch name {
	case "AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_STS_REGIONAL_ENDPOINTS",
		"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
		"AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET",
		"AAD_LOGIN_METHOD", "AAD_ENVIRONMENT_NAME", "AAD_SERVER_APPLICATION_ID", "AAD_SERVICE_PRINCIPAL_CLIENT_ID", "AAD_SERVICE_PRINCIPAL_CLIENT_SECRET",
		"CLOUDSDK_CORE_ACCOUNT", "CLOUDSDK_CORE_PROJECT":
		return true
	default:
		return false
	}
}

// isPlainValue refuses a URL, since aws reads a value from one, and a region that would change the host name which it becomes part of.
// It refuses a flag too, since a plugin may pass the value on to gcloud or az. Only a secret may start with a dash.
func isPlainValue(name, value string) bool {
	name = strings.ToLower(name)
	if isFlag(value) && !strings.HasSuffix(name, "secret") && name != "--password" {
		return false
	}
	if value != "" && strings.HasSuffix(name, "region") {
		return len(validation.IsDNS1123Label(value)) == 0
	}
	return !strings.Contains(value, "://")
}
