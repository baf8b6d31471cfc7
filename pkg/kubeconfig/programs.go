package kubeconfig

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// anyValue stands, in an entry of AllowedPrograms, for one argument or for a variable's value.
const anyValue = "*"

// program is an entry of AllowedPrograms. client-go's PluginPolicy cannot take its place: that looks at neither arguments nor variables.
type program struct {
	env     []string // NAME=value
	command string
	args    []string
}

func parseProgram(entry string) (program, error) {
	words := strings.Fields(entry)
	n := slices.IndexFunc(words, func(word string) bool {
		name, _, assigns := strings.Cut(word, "=")
		return !assigns || filepath.Base(name) != name
	})
	if n < 0 {
		return program{}, errors.New("an allowed program is empty, or has only variables; name a program")
	}
	p := program{env: words[:n], command: words[n], args: words[n+1:]}
	if p.command != filepath.Clean(p.command) || !filepath.IsAbs(p.command) && filepath.Base(p.command) != p.command {
		return program{}, fmt.Errorf("the allowed program %q is a relative or roundabout path; give a bare name, or an absolute path with no dots for folders", p.command)
	}
	if strings.ContainsAny(p.command, anyValue+",") {
		return program{}, fmt.Errorf("the allowed program %q is a pattern or a list; give each program an entry of its own", p.command)
	}
	return p, nil
}

// allowProgram checks exec against the entries, and gives it the command of the first that allows it.
func allowProgram(exec *clientcmdapi.ExecConfig, entries []string) error {
	// Someone may have put the arguments, and with them a credential, into the command.
	name, _, _ := strings.Cut(exec.Command, " ")
	var refusal error
	for _, entry := range entries {
		p, err := parseProgram(entry)
		if err != nil {
			return err
		}
		if exec.Command != p.command && exec.Command != filepath.Base(p.command) {
			continue
		}
		if refusal = p.checkArgs(exec.Args); refusal != nil {
			continue
		}
		if refusal = p.checkEnv(exec.Env); refusal == nil {
			exec.Command = p.command
			return nil
		}
	}
	const option = "the option AllowedPrograms (--allow-program)"
	if refusal != nil {
		return errorf(ReasonUnsafe, "the kubeconfig's exec would run the program %.200q with %v; change that, or allow it in the program's entry in %s", name, refusal, option)
	}
	return errorf(ReasonUnsafe, "the kubeconfig's exec would run the program %.200q; add its bare name or absolute path, as the kubeconfig has it, to %s, "+
		"or put a token or certificate data in its place. The option InsecureAllowExec allows every program", name, option)
}

func (p program) checkArgs(args []string) error {
	known, isKnown := knownPlugin(filepath.Base(p.command))
	pinned := p.args
	if isKnown && slices.Equal(pinned, known.subcommand) {
		pinned = nil // The subcommand is checked anyway, and aws eks update-kubeconfig writes a flag ahead of it.
	}
	matches := func(want, got string) bool { return got == want || want == anyValue && !isFlag(got) }
	if len(args) < len(pinned) || !slices.EqualFunc(pinned, args[:len(pinned)], matches) {
		return errors.New("other leading arguments than the allowed ones")
	}
	rest := args[len(pinned):]
	for _, arg := range rest {
		// Most programs take the last value of a flag, which would undo the entry's.
		if isFlag(arg) && slices.ContainsFunc(pinned, func(other string) bool { return known.flagName(other) == known.flagName(arg) }) {
			return fmt.Errorf("the flag %.80q given again", known.flagName(arg))
		}
	}
	if isKnown {
		return known.check(rest)
	}
	return nil
}

func (p program) checkEnv(env []clientcmdapi.ExecEnvVar) error {
	for _, variable := range env {
		name, _, smuggles := strings.Cut(variable.Name, "=")
		allowed := slices.Contains(p.env, name+"="+variable.Value) || slices.Contains(p.env, name+"="+anyValue)
		if !slices.ContainsFunc(p.env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") }) {
			allowed = isIdentityVariable(name) && isPlainValue(name, variable.Value)
		}
		if !allowed || smuggles {
			return fmt.Errorf("a value for the variable %.80q", name)
		}
	}
	return nil
}

func isFlag(arg string) bool { return strings.HasPrefix(arg, "-") }
