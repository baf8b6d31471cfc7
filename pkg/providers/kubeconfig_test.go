package providers

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/skein/skein/pkg/kubeconfig"
	"github.com/skein/skein/pkg/multicluster"
)

const (
	// soon is the documented bound for a change, and long is more than any delay.
	soon = 2 * time.Second
	long = 9 * time.Second
)

// byHand returns a kubeconfig that ends in its contexts.
func byHand(names ...string) string {
	var clusters, users, contexts string
	for _, name := range names {
		clusters += fmt.Sprintf("- name: %q\n  cluster:\n    server: https://%s.invalid\n", name, kubeconfig.DeriveName(name))
		users += fmt.Sprintf("- name: %q\n  user:\n    token: hush-1\n", name)
		contexts += fmt.Sprintf("- name: %[1]q\n  context:\n    cluster: %[1]q\n    user: %[1]q\n    namespace: shop\n", name) +
			"    extensions:\n    - name: skein.dev/cluster\n      extension:\n        labels:\n          tier: gold\n"
	}
	return "apiVersion: v1\nkind: Config\nclusters:\n" + clusters + "users:\n" + users + "contexts:\n" + contexts
}

// byKubectl returns a kubeconfig as kubectl writes it.
func byKubectl(t *testing.T, names ...string) string {
	return edited(t, byHand(names...), func(*clientcmdapi.Config) {})
}

func edited(t *testing.T, text string, edit func(*clientcmdapi.Config)) string {
	t.Helper()
	config, err := clientcmd.Load([]byte(text))
	require.NoError(t, err)
	edit(config)
	data, err := clientcmd.Write(*config)
	require.NoError(t, err)
	return string(data)
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// inFolder runs a test in a bubble, in a new working directory.
func inFolder(t *testing.T, test func(t *testing.T)) {
	t.Chdir(t.TempDir())
	synctest.Test(t, test)
}

func TestEachContextIsACluster(t *testing.T) {
	inFolder(t, func(t *testing.T) {
		const arn = "arn:aws:eks:eu-west-1:123456789012:cluster/prod"
		text := strings.Replace(byHand("east", "gke_p_z_c", arn), "labels:", "namespaces: [bank]\n        labels:", 1)
		r, _ := start(t, Kubeconfig(write(t, "config", text), "./config"))
		require.Equal(t, []string{kubeconfig.DeriveName(arn), "east", "gke-p-z-c-daba09dd"}, r.names())
		east := r.cluster("east")
		require.Equal(t, []string{"https://east.invalid", "hush-1"}, []string{east.Config.Host, east.Config.BearerToken})
		require.Equal(t, map[string]string{"tier": "gold"}, east.Labels)
		require.Equal(t, []string{"bank"}, east.Namespaces)
		require.Empty(t, r.cluster("gke-p-z-c-daba09dd").Namespaces, "a context's namespace is only a default")
		require.NoError(t, r.problem())
	})
}

func TestOnlyAChangedContextIsSetAgain(t *testing.T) {
	inFolder(t, func(t *testing.T) {
		text := byKubectl(t, "east", "west")
		r, _ := start(t, Kubeconfig(write(t, "config", text)))
		asJSON, err := yaml.YAMLToJSON([]byte(text))
		require.NoError(t, err)
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		for _, same := range []string{strings.TrimSpace(text), "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), string(asJSON), wide, byHand("west", "east"), text} {
			write(t, "config", same)
			require.Empty(t, r.after(long))
			require.NoError(t, r.problem())
		}

		before, err := os.Stat("config")
		require.NoError(t, err)
		write(t, "config", strings.Replace(text, "hush-1", "hush-2", 1))
		require.NoError(t, os.Chtimes("config", before.ModTime(), before.ModTime()))
		require.Equal(t, []string{"set east"}, r.after(soon))
		require.Equal(t, "hush-2", r.cluster("east").Config.BearerToken)

		require.NoError(t, os.Rename(write(t, "draft", strings.Replace(text, "gold", "tin", 1)), "config"))
		require.Equal(t, []string{"set east"}, r.after(soon))
		require.Equal(t, "tin", r.cluster("east").Labels["tier"])
	})
}

func TestChangeIsUsedOnlyOnceItHasSettled(t *testing.T) {
	inFolder(t, func(t *testing.T) {
		text := byKubectl(t, "east")
		r, _ := start(t, Kubeconfig(write(t, "config", text)))
		write(t, "config", strings.Replace(text, "hush-1", "x", 1))
		require.Empty(t, r.after(scanInterval))
		write(t, "config", text)
		require.Empty(t, r.after(long))
	})
}

func TestFileThatIsCutAtAnyByteRemovesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes over a minute with the race detector")
	}
	names := []string{"east", "west"}
	// kubectl sorts the keys, so that a context's name comes last.
	sorted := byKubectl(t, names...)
	head, rest, _ := strings.Cut(sorted, "contexts:\n")
	contexts, tail, _ := strings.Cut(rest, "current-context")
	for layout, text := range map[string]string{
		"kubectl":        sorted,
		"by hand":        byHand(names...),
		"contexts last":  head + "current-context" + tail + "contexts:\n" + contexts,
		"contexts first": "contexts:\n" + contexts + "current-context" + tail + head,
	} {
		t.Run(layout, func(t *testing.T) {
			inFolder(t, func(t *testing.T) {
				running, _ := start(t, Kubeconfig(write(t, "same", text)))
				// This one's text is cut while it is being changed, so it is not the beginning of the earlier one.
				changed, _ := start(t, Kubeconfig(write(t, "changed", "# old\n"+text)))
				for n := range len(text) {
					cut := text[:n]
					write(t, "same", cut)
					write(t, "changed", cut)
					calls := running.after(long)
					require.Equal(t, names, running.names(), cut)
					require.Equal(t, names, changed.names(), cut)
					for _, name := range names {
						if c := running.cluster(name); c.Err == nil {
							require.Equal(t, "https://"+name+".invalid", c.Config.Host, cut)
							require.Contains(t, []string{"hush-1", ""}, c.Config.BearerToken, cut)
							require.Equal(t, "gold", c.Labels["tier"], cut)
						} else {
							require.ErrorContains(t, c.Err, "same", cut)
						}
					}
					if len(calls) == 0 && strings.TrimSpace(text[n:]) != "" {
						require.ErrorContains(t, running.problem(), "same: ", cut)
					}

					starting, stop := start(t, Kubeconfig("same"))
					stop()
					require.Subset(t, names, starting.names(), cut)
					require.True(t, starting.problem() != nil || slices.Equal(names, starting.names()), cut)
					require.NotContains(t, fmt.Sprint(starting.problem()), "hush", cut)

					write(t, "same", text)
					write(t, "changed", "# old\n"+text)
					running.after(soon)
					require.NoError(t, running.problem(), cut)
					require.NoError(t, changed.problem(), cut)
				}
			})
		})
	}
}

func TestBrokenFileIsNamedAndRemovesNothing(t *testing.T) {
	for name, c := range map[string]struct{ text, reason string }{
		"empty":            {"", kubeconfig.ReasonEmpty},
		"not YAML":         {"token: hush: [", kubeconfig.ReasonMalformed},
		"a server's error": {`{"error": "hush"}`, ReasonTruncated},
		"no users":         {strings.Split(byKubectl(t, "west"), "users:")[0], ReasonTruncated},
		"too large":        {strings.Repeat("#", 16<<20+1), ReasonUnreadable},
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, func(t *testing.T) {
				r, _ := start(t, Kubeconfig(write(t, "config", byKubectl(t, "east"))))
				write(t, "config", c.text)
				require.Empty(t, r.after(long))
				requireReason(t, r.problem(), c.reason, "/config: ")
				require.NotContains(t, r.problem().Error(), "hush")
				starting, _ := start(t, Kubeconfig("config"))
				requireReason(t, starting.problem(), c.reason)
			})
		})
	}
}

func TestContextThatIsDeletedIsRemoved(t *testing.T) {
	three := byHand("east", "north", "west")
	for name, c := range map[string]struct {
		text    string
		removed []string
	}{
		"by kubectl":            {edited(t, three, func(c *clientcmdapi.Config) { delete(c.Contexts, "west") }), []string{"remove west"}},
		"all, by kubectl":       {edited(t, three, func(c *clientcmdapi.Config) { clear(c.Contexts) }), []string{"remove east", "remove north", "remove west"}},
		"all, by hand":          {"contexts: []\n", []string{"remove east", "remove north", "remove west"}},
		"with its other parts":  {byHand("east", "north"), []string{"remove west"}},
		"from the middle":       {three[:strings.LastIndex(three, `- name: "north"`)] + three[strings.LastIndex(three, `- name: "west"`):], []string{"remove north"}},
		"the last, as remedied": {three[:strings.LastIndex(three, `- name: "west"`)] + "current-context: east\n", []string{"remove west"}},
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, func(t *testing.T) {
				r, _ := start(t, Kubeconfig(write(t, "config", three)))
				write(t, "config", c.text)
				require.Empty(t, r.after(contextRemovalDelay))
				require.Equal(t, c.removed, r.after(soon+scanInterval))
				require.NoError(t, r.problem())
			})
		})
	}
}

func TestBrokenContextAffectsOnlyItself(t *testing.T) {
	for name, c := range map[string]struct{ from, to, says string }{
		"no such user":    {"user: east", "user: nobody", `"nobody"`},
		"no such file":    {"token: hush-1", "tokenFile: absent", "/absent: no such file"},
		"bad address":     {"https://east.invalid", "ftp://east.invalid", "server"},
		"misspelt key":    {"labels:", "lables:", `unknown field "lables"`},
		"unquoted number": {"tier: gold", "tier: 1", "quote"},
		"bad label":       {"tier: gold", "tier: a b", "labels"},
		"bad namespace":   {"labels:", "namespaces: ['']\n        labels:", "namespace's name"},
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, func(t *testing.T) {
				text := byKubectl(t, "east", "west")
				r, _ := start(t, Kubeconfig(write(t, "config", text)))
				write(t, "config", strings.Replace(text, c.from, c.to, 1))
				require.Equal(t, []string{"set east"}, r.after(long))
				require.ErrorContains(t, r.cluster("east").Err, "/config: ")
				require.ErrorContains(t, r.cluster("east").Err, c.says)
				require.NoError(t, r.problem())
			})
		})
	}
}

func TestFilesThatAKubeconfigNamesAreFollowed(t *testing.T) {
	inFolder(t, func(t *testing.T) {
		pair := func() []byte {
			certificate, key, err := cert.GenerateSelfSignedCertKey("east.invalid", nil, nil)
			require.NoError(t, err)
			write(t, "fleet/cert", string(certificate))
			write(t, "key", string(key))
			return certificate
		}
		certificate := pair()
		write(t, "fleet/token", "first\n")
		write(t, "fleet/config", edited(t, byHand("east", "west"), func(c *clientcmdapi.Config) {
			c.Clusters["east"].CertificateAuthority = "cert"
			c.AuthInfos["east"] = &clientcmdapi.AuthInfo{TokenFile: "token", ClientCertificate: "./cert", ClientKey: "../key"}
			c.AuthInfos["west"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{APIVersion: "client.authentication.k8s.io/v1beta1", Command: "./login"}}
		}))
		r, _ := start(t, Kubeconfig("fleet"))
		require.NoError(t, r.problem(), "the named files are not taken for kubeconfigs")
		require.Equal(t, certificate, r.cluster("east").Config.CAData)
		require.Equal(t, "first", r.cluster("east").Config.BearerToken)
		login, err := filepath.Abs("fleet/login")
		require.NoError(t, err)
		require.Equal(t, login, r.cluster("west").Config.ExecProvider.Command)

		write(t, "fleet/token", "second")
		certificate = pair()
		require.Equal(t, []string{"set east"}, r.after(long))
		config := r.cluster("east").Config
		require.Equal(t, []string{"second", string(certificate), string(certificate)}, []string{config.BearerToken, string(config.CAData), string(config.CertData)})

		write(t, "fleet/cert", "")
		require.Equal(t, []string{"set east"}, r.after(long))
		requireReason(t, r.cluster("east").Err, ReasonUnreadable, "cert is empty")
	})
}

func TestMountedSecret(t *testing.T) {
	inFolder(t, func(t *testing.T) {
		// These are the kubelet's steps.
		mount := func(version string, names ...string) {
			for _, name := range names {
				write(t, "fleet/.."+version+"/"+name, strings.ReplaceAll(byKubectl(t, name), "hush-1", version))
			}
			require.NoError(t, os.Symlink(".."+version, "fleet/..data_tmp"))
			require.NoError(t, os.Rename("fleet/..data_tmp", "fleet/..data"))
			for _, name := range names {
				if _, err := os.Lstat("fleet/" + name); err != nil {
					require.NoError(t, os.Symlink("..data/"+name, "fleet/"+name))
				}
			}
		}
		mount("one", "east", "west")
		r, _ := start(t, Kubeconfig("fleet"))
		oneFile, _ := start(t, Kubeconfig("fleet/east"))
		require.Equal(t, []string{"east", "west"}, r.names())
		require.NoError(t, r.problem())

		mount("two", "east", "north")
		require.NoError(t, os.RemoveAll("fleet/..one"))
		require.Equal(t, []string{"set east", "set north"}, r.after(long))
		require.Equal(t, "two", oneFile.cluster("east").Config.BearerToken)
		requireReason(t, r.problem(), ReasonUnreadable, "fleet/west")
		require.NoError(t, os.Remove("fleet/west"))
		require.Equal(t, []string{"remove west"}, r.after(long))
		require.NoError(t, r.problem())
	})
}

func TestFolder(t *testing.T) {
	inFolder(t, func(t *testing.T) {
		east := byKubectl(t, "east")
		for _, name := range []string{"east", "east~", ".east.swp", "#east#", "east.bak", "east.lock", "cache/east"} {
			write(t, "fleet/"+name, east)
		}
		r, _ := start(t, Kubeconfig("fleet"))
		require.NoError(t, r.problem())

		// An editor deletes the file, and is slow to write it again.
		require.NoError(t, os.Remove("fleet/east"))
		require.Empty(t, r.after(2*soon))
		write(t, "fleet/east", "")
		require.Empty(t, r.after(long))
		write(t, "fleet/east", east)
		write(t, "fleet/west", byKubectl(t, "west"))
		write(t, "fleet/broken", "[")
		require.Equal(t, []string{"set west"}, r.after(soon))

		require.NoError(t, os.Remove("fleet/west"))
		require.Equal(t, []string{"remove west"}, r.after(long), "a broken file holds up only what it may have")
	})
}

func TestLastFileOfAFolderIsRemoved(t *testing.T) {
	inFolder(t, func(t *testing.T) {
		write(t, "fleet/east", byKubectl(t, "east"))
		r, _ := start(t, Kubeconfig("fleet"))
		require.NoError(t, os.Remove("fleet/east"))
		require.Equal(t, []string{"remove east"}, r.after(long))
		require.NoError(t, r.problem())
	})
}

func TestPathThatIsMissingRemovesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		path string
		lose func() error
	}{
		"a file":   {"fleet/east", func() error { return os.Remove("fleet/east") }},
		"a folder": {"fleet", func() error { return os.RemoveAll("fleet") }},
		"a folder, after its files": {"fleet", func() error {
			err := os.Remove("fleet/east")
			time.Sleep(soon)
			return errors.Join(err, os.Remove("fleet"))
		}},
		"a mount": {"fleet", func() error { return errors.Join(os.Rename("fleet", "volume"), os.Mkdir("fleet", 0o700)) }},
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, func(t *testing.T) {
				r, _ := start(t, Kubeconfig(c.path))
				requireReason(t, r.problem(), ReasonUnreadable, c.path+": no such file")
				write(t, "fleet/east", byKubectl(t, "east"))
				require.Equal(t, []string{"set east"}, r.after(soon))
				require.NoError(t, r.problem())

				require.NoError(t, c.lose())
				require.Empty(t, r.after(time.Minute))
				requireReason(t, r.problem(), ReasonUnreadable, c.path)
				starting, _ := start(t, Kubeconfig(c.path))
				requireReason(t, starting.problem(), ReasonUnreadable, c.path)

				write(t, "fleet/east", byKubectl(t, "east"))
				require.Empty(t, r.after(long))
				require.NoError(t, r.problem())
			})
		})
	}
}

func TestContextThatMovesIsNotRemoved(t *testing.T) {
	inFolder(t, func(t *testing.T) {
		write(t, "fleet/a", byKubectl(t, "east", "west"))
		r, _ := start(t, Kubeconfig("fleet"))
		write(t, "fleet/a", byKubectl(t, "east"))
		require.Empty(t, r.after(2*soon))
		write(t, "fleet/b", byKubectl(t, "west"))
		require.NotContains(t, r.after(long), "remove west")

		write(t, "fleet/c", byKubectl(t, "west")+"[")
		require.NoError(t, os.Remove("fleet/b"))
		require.Empty(t, r.after(time.Minute))
		write(t, "fleet/c", byKubectl(t, "west"))
		require.NotContains(t, r.after(long), "remove west")
		require.NoError(t, r.problem())
	})
}

func TestNameInTwoFiles(t *testing.T) {
	inFolder(t, func(t *testing.T) {
		east := byKubectl(t, "east")
		r, _ := start(t, Kubeconfig(write(t, "z", east), filepath.Dir(write(t, "fleet/a", strings.Replace(east, "east.invalid", "other.invalid", 1)))))
		require.Equal(t, "https://east.invalid", r.cluster("east").Config.Host)
		requireReason(t, r.problem(), multicluster.ReasonNameConflict, "fleet/a: ", "/z;")

		write(t, "z", "")
		require.Empty(t, r.after(long), "a broken file keeps its names")
		write(t, "z", "contexts: []")
		require.Empty(t, r.after(contextRemovalDelay))
		require.Equal(t, []string{"set east"}, r.after(long))
		require.Equal(t, "https://other.invalid", r.cluster("east").Config.Host)
		require.NoError(t, r.problem())
	})
}

func TestContextsAreMergedAsByKubectl(t *testing.T) {
	inFolder(t, func(t *testing.T) {
		rules := &clientcmd.ClientConfigLoadingRules{Precedence: []string{"absent", "", "blank", "contexts", "secret/users", "more"}}
		r, _ := start(t, Contexts(rules))
		requireReason(t, r.problem(), ReasonUnreadable, "missing or empty")

		write(t, "blank", "# nothing yet\n")
		write(t, "contexts", edited(t, byHand("east"), func(c *clientcmdapi.Config) { clear(c.AuthInfos) }))
		write(t, "secret/users", "users:\n- name: east\n  user:\n    tokenFile: token\n")
		write(t, "secret/token", "from-file")
		write(t, "more", strings.ReplaceAll(byHand("east", "west"), ".invalid", ".more.invalid"))
		require.Equal(t, []string{"set east", "set west"}, r.after(soon))
		require.NoError(t, r.problem())
		for _, name := range r.names() {
			want, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: name}).ClientConfig()
			require.NoError(t, err)
			got := r.cluster(name).Config
			require.Equal(t, []string{want.Host, want.BearerToken}, []string{got.Host, got.BearerToken})
		}

		write(t, "more", "# new\nclusters:\n")
		require.NoError(t, os.Remove("contexts"))
		require.Empty(t, r.after(long))
		require.ErrorContains(t, r.problem(), "/more: ")
		require.ErrorContains(t, r.problem(), "/contexts: no such file")
	})
}

func TestKubeconfigNeedsAPath(t *testing.T) {
	for _, provider := range []multicluster.Provider{Kubeconfig(), Kubeconfig("")} {
		require.ErrorContains(t, provider.Run(t.Context(), newRecorder()), "name kubeconfig files or folders")
	}
}
