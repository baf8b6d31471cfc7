package providers

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/skein/skein/internal/yaml"
	"github.com/skein/skein/pkg/kubeconfig"
)

// file is what is known of one kubeconfig file. A text that was cut short is often valid YAML, so it looks for the signs of that.
type file struct {
	path string
	// part is set for one of several files that are merged, which need not be whole by itself.
	part bool
	// listed is when a scan last found the file.
	listed time.Time

	// content is nil until the file has been read. err is what is wrong with it.
	content *content
	err     error

	// config is from text, the last one that could be used. It is never nil.
	config *clientcmdapi.Config
	text   string
	// lastContext is the one in which text ends, if it does and there is no sign that more should follow.
	lastContext string
}

func (f *file) update(now content) {
	if f.content != nil && *f.content == now {
		return
	}
	f.content, f.err = &now, nil
	if now.failure != "" {
		f.err = errorf(ReasonUnreadable, "cannot read %s: %s", f.path, now.failure)
	} else if err := f.parse(now.text); err != nil {
		f.err = fmt.Errorf("%s: %w", f.path, err)
	}
	// kubectl passes over a file that is missing or blank.
	if fault, ok := errors.AsType[*kubeconfig.Error](f.err); ok && f.part && f.text == "" && (now.missing || fault.Reason == kubeconfig.ReasonEmpty) {
		f.err = nil
	}
}

// parse takes nothing from a text that is broken or surely cut short. From one that may lack contexts, it takes all but removals.
func (f *file) parse(text string) error {
	config, err := kubeconfig.Parse([]byte(text))
	if err != nil {
		return err
	}
	if err := clientcmd.ResolveConfigPaths(config, filepath.Dir(f.path)); err != nil {
		return err
	}
	ending, err := yaml.KubeconfigEnding(strings.NewReader(text))
	if err != nil {
		// The parser's message may quote a credential.
		return errorf(kubeconfig.ReasonMalformed, "the kubeconfig is not valid YAML or JSON; correct it")
	}
	endsInContexts := ending.Key == "contexts"
	if f.isBeginning(text, endsInContexts) && !reflect.DeepEqual(config, f.config) {
		return errorf(ReasonTruncated, "the kubeconfig has lost its end, as if it were half written; if that is meant, add a comment at its end")
	}
	if list := missingList(text, config); list != "" && (!f.part || len(config.Contexts) == 0 && len(f.config.Contexts) > 0) {
		return errorf(ReasonTruncated, "the kubeconfig has no %s, as if it were half written; complete it, or write contexts: [] for no cluster", list)
	}

	// A list that still ends in the same context has not lost its end.
	if endsInContexts && !f.part && (ending.Item == "" || ending.Item != f.lastContext) {
		if sign := signOfMoreContexts(text, config, ending.Item); sign != "" {
			if ending.Item == "" || endsInName.MatchString(text) {
				delete(config.Contexts, ending.Item)
			}
			addMissing(config.Contexts, f.config.Contexts)
			f.config, f.text, f.lastContext = config, text, ""
			return errorf(ReasonTruncated, "the kubeconfig ends in its contexts and %s, as if it were half written; if it is whole, end it with another key, such as current-context", sign)
		}
	}
	f.config, f.text, f.lastContext = config, text, ""
	if endsInContexts {
		f.lastContext = ending.Item
	}
	return nil
}

// isBeginning reports whether text is the earlier one, cut off inside a line or inside the contexts.
// Whole lines that go from the end of the users or clusters are an edit: at worst it leaves credentials that the watcher will not move to.
func (f *file) isBeginning(text string, endsInContexts bool) bool {
	lost, ok := strings.CutPrefix(f.text, text)
	if !ok || lost == "" {
		return false
	}
	return endsInContexts || !strings.ContainsAny(text[len(text)-1:]+lost[:1], "\r\n")
}

// missingList names a list that a whole kubeconfig would have. kubectl keeps the key contexts when it deletes the last one.
func missingList(text string, config *clientcmdapi.Config) string {
	for _, context := range config.Contexts {
		if len(config.Clusters) == 0 {
			return "clusters"
		}
		if len(config.AuthInfos) == 0 && context.AuthInfo != "" {
			return "users"
		}
	}
	if len(config.Contexts) > 0 {
		return ""
	}
	var keys map[string]json.RawMessage
	document, err := yaml.KubeconfigToJSON(strings.NewReader(text))
	if err != nil || json.Unmarshal(document, &keys) != nil || keys["contexts"] == nil {
		return "contexts"
	}
	return ""
}

var endsInName = regexp.MustCompile(`\bname: [^\r\n]*\z`)

// signOfMoreContexts is for a text that ends in the context last. It returns nothing if the text seems whole.
func signOfMoreContexts(text string, config *clientcmdapi.Config, last string) string {
	context := config.Contexts[last]
	if last == "" || context == nil || config.Clusters[context.Cluster] == nil || context.AuthInfo != "" && config.AuthInfos[context.AuthInfo] == nil {
		return "the last one is incomplete"
	}
	if endsInName.MatchString(text) {
		return "its last line has no line break"
	}
	clusters, users := sets.KeySet(config.Clusters), sets.KeySet(config.AuthInfos)
	for _, context := range config.Contexts {
		clusters.Delete(context.Cluster)
		users.Delete(context.AuthInfo)
	}
	if unused := slices.Concat(sets.List(clusters), sets.List(users)); len(unused) > 0 {
		return fmt.Sprintf("none of them uses the cluster or user %.80q", unused[0])
	}
	return ""
}

// mayHave reports whether the file is broken, and has the name of a context somewhere in it.
func (f *file) mayHave(context string) bool {
	return f.err != nil && regexp.MustCompile(`[\s"']`+regexp.QuoteMeta(context)+`([\s"',}]|\z)`).MatchString(f.content.text)
}

func addMissing[T any](to, from map[string]T) {
	for name, value := range from {
		if _, ok := to[name]; !ok {
			to[name] = value
		}
	}
}
