package kubeconfig_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/skein/skein/pkg/kubeconfig"
)

// running reads a Secret whose exec is line: variables, a command and its arguments, as in a shell. Nothing is run.
func (s sample) running(t *testing.T, line string, allowed ...string) kubeconfig.Cluster {
	t.Helper()
	exec := &clientcmdapi.ExecConfig{APIVersion: "client.authentication.k8s.io/v1beta1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode}
	words := strings.Fields(line)
	for ; strings.Contains(words[0], "="); words = words[1:] {
		n := strings.LastIndex(words[0], "=")
		exec.Env = append(exec.Env, clientcmdapi.ExecEnvVar{Name: words[0][:n], Value: words[0][n+1:]})
	}
	exec.Command, exec.Args = words[0], words[1:]
	file, err := kubeconfig.FromRESTConfig("east", &rest.Config{Host: server, ExecProvider: exec})
	require.NoError(t, err)
	secret, err := kubeconfig.ToSecret(s.convention, "fleet", "east", file)
	require.NoError(t, err)
	opts := s.options()
	opts.AllowedPrograms = allowed
	return readOne(t, secret, opts)
}

func TestTheCloudsOwnKubeconfigsAreAllowedByName(t *testing.T) {
	for _, line := range []string{
		"AWS_PROFILE=prod aws --region eu-west-1 eks get-token --cluster-name east --output json --role arn:aws:iam::1:role/hub",
		"AWS_STS_REGIONAL_ENDPOINTS=regional aws eks get-token --output json --cluster-name=east --region eu-west-1",
		"AWS_PROFILE= AWS_DEFAULT_REGION=eu-west-1 aws-iam-authenticator token -i east -r arn:aws:iam::1:role/hub",
		"gke-gcloud-auth-plugin",
		"gke-gcloud-auth-plugin --use_application_default_credentials",
		"kubelogin get-token --environment AzurePublicCloud --server-id s --client-id c --tenant-id t --login devicecode",
		"AAD_SERVICE_PRINCIPAL_CLIENT_SECRET=x kubelogin get-token -l spn --server-id s --client-secret=-x --legacy",
	} {
		for _, s := range samples() {
			require.NoError(t, s.running(t, line, "aws", "aws-iam-authenticator", "gke-gcloud-auth-plugin", "kubelogin").Err, line)
			requireError(t, s.running(t, line, "other"), kubeconfig.ReasonUnsafe, "AllowedPrograms (--allow-program)")
		}
	}
}

func TestAllowedPrograms(t *testing.T) {
	const eks = "aws eks get-token --cluster-name east"
	for _, c := range []struct{ entry, line, refusal string }{
		{"login", "login any --thing", ""},
		{"/opt/login", "/opt/login", ""},
		{"/opt/a=b/login", "login", ""},
		{"login", "/tmp/login", `"/tmp/login"; add`},
		{"login", "./login", `"./login"; add`},
		{"login", "login2", `"login2"; add`},
		{"/opt/login", "opt/login", `"opt/login"; add`},
		{"/opt/login", "/opt/link/../login", `"/opt/link/../login"; add`},

		{"login get * --as reader", "login get east --as reader --more", ""},
		{"login get", "login", "other leading arguments"},
		{"login get", "login put " + token, "other leading arguments"},
		{"login get *", "login get --run=" + token, "other leading arguments"},
		{"login --as reader", "login --as reader --as=" + token, `"--as" given again`},
		{"aws-iam-authenticator token --role a", "aws-iam-authenticator token --role a -i east -r b", `"--role" given again`},

		{"aws eks get-token", "aws --region eu-west-1 eks get-token --cluster-name east", ""},
		{"aws --region eu-west-1", "aws --region eu-west-1 eks get-token", ""},
		{"aws --region eu-west-1", "aws --region eu-west-1 s3 ls", "arguments other than"},
		{"aws", "aws configure set name " + token, `arguments other than "eks get-token [flags]"`},
		{"/usr/bin/aws", "aws --profile eks s3 get-token", "arguments other than"},
		{"aws", eks + " --endpoint-url=" + token, `the flag "--endpoint-url"`},
		{"aws", eks + " --profile --debug", "not a plain name"},
		{"aws", eks + " --role-arn file:///" + token, "not a plain name"},
		{"aws", eks + " --region example.invalid/", "not a plain name"},
		{"kubelogin", "kubelogin get-token -p" + token, `the flag "-p"`},
		{"kubelogin", "kubelogin --legacy convert-kubeconfig", "arguments other than"},
		{"kubelogin", "kubelogin get-token --federated-token-file /f", `"--federated-token-file"`},
		{"kubelogin get-token --federated-token-file /f", "kubelogin get-token --federated-token-file /f --server-id s", ""},
		{"gke-gcloud-auth-plugin", "gke-gcloud-auth-plugin --log_file /f", `"--log_file"`},
		{"gke-gcloud-auth-plugin", "gke-gcloud-auth-plugin --use_edge_cloud --cluster=--log-http", "not a plain name"},
		{"kubelogin", "AZURE_TENANT_ID=--debug kubelogin get-token", `"AZURE_TENANT_ID"`},

		{"aws", "PATH=/tmp " + eks, `"aws" with a value for the variable "PATH"`},
		{"aws", "LD_PRELOAD=" + token + " " + eks, `"LD_PRELOAD"`},
		{"aws", "AWS_CONFIG_FILE=/f " + eks, `"AWS_CONFIG_FILE"`},
		{"aws", "AWS_REGION=example.invalid/ " + eks, `"AWS_REGION"`},
		{"aws", "AWS_REGION=" + token + "=a " + eks, `"AWS_REGION"`},
		{"login", "KUBECONFIG=/f login", `"KUBECONFIG"`},
		{"TEAM=* login", "TEAM=a login", ""},
		{"AWS_CONFIG_FILE=/f aws", "AWS_CONFIG_FILE=/f " + eks, ""},
		{"AWS_CONFIG_FILE=/f aws", "AWS_CONFIG_FILE=/g " + eks, `"AWS_CONFIG_FILE"`},
		{"AWS_PROFILE=a AWS_PROFILE=b aws", "AWS_PROFILE=b " + eks, ""},
		{"AWS_PROFILE=a aws", "AWS_PROFILE=admin " + eks, `"AWS_PROFILE"`},
	} {
		t.Run(c.entry+": "+c.line, func(t *testing.T) {
			cluster := sampleOf(kubeconfig.Skein).running(t, c.line, c.entry)
			if c.refusal == "" {
				require.NoError(t, cluster.Err)
			} else {
				requireError(t, cluster, kubeconfig.ReasonUnsafe, c.refusal)
			}
		})
	}
}

func TestTheFirstEntryThatAllowsAProgramGivesItsPath(t *testing.T) {
	cluster := sampleOf(kubeconfig.Skein).running(t, "login get", "/a/login put", "/b/login get", "/c/login")
	require.NoError(t, cluster.Err)
	require.Equal(t, "/b/login", cluster.Config.ExecProvider.Command)
}

func TestArgoCDsAWSAuthConfigNeedsItsProgramAllowed(t *testing.T) {
	argo := sampleOf(kubeconfig.ArgoCD)
	secret, opts := argo.secret(t), argo.options()
	secret.Data["config"] = []byte(`{"awsAuthConfig":{"clusterName":"c","roleARN":"r"}}`)
	opts.AllowedPrograms = []string{"aws"}
	requireError(t, readOne(t, secret, opts), kubeconfig.ReasonUnsafe, `"argocd-k8s-auth"`)
	opts.AllowedPrograms = []string{"argocd-k8s-auth aws"}
	require.NoError(t, readOne(t, secret, opts).Err)
}

func TestUnusableAllowedProgramIsAnError(t *testing.T) {
	for _, entry := range []string{"", " ", "A=b", "./aws", "bin/aws", "/opt/../aws", "/opt/", "*", "/opt/*", "aws,kubelogin"} {
		_, err := kubeconfig.Read(edited(t), kubeconfig.Options{AllowedPrograms: []string{entry}})
		require.ErrorContains(t, err, "allowed program", entry)
	}
}
