// Package joined reads what skein cluster join stores in a cluster's Secret.
//
// Whoever can write that Secret chooses all of it. So nothing here names a role, and an account is known by its token alone.
package joined

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"al.essio.dev/pkg/shellescape"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotations of the Secret.
const (
	// AdminFileAnnotation and AdminContextAnnotation name the kubeconfig that join was given.
	AdminFileAnnotation    = "skein.dev/joined-with"
	AdminContextAnnotation = "skein.dev/joined-with-context"
	// LifetimeAnnotation has the value of --token-lifetime, and asks skein hub to renew the token.
	LifetimeAnnotation = "skein.dev/token-lifetime"
)

// Annotations returns those that this package reads.
func Annotations() []string {
	return []string{AdminFileAnnotation, AdminContextAnnotation, LifetimeAnnotation}
}

// DefaultNamespace is where the hub keeps cluster Secrets.
const DefaultNamespace = "skein-system"

// The bounds of a token's lifetime. An API server refuses a shorter one.
const (
	MinLifetime = 10 * time.Minute
	MaxLifetime = 10 * 365 * 24 * time.Hour
)

// maxArgument keeps a command short enough for a condition's message.
const maxArgument = 1024

// CheckLifetime returns an error unless a token can be asked for with that lifetime.
func CheckLifetime(lifetime time.Duration) error {
	if lifetime < MinLifetime || lifetime > MaxLifetime {
		return fmt.Errorf("%v is not between 10m, the least that an API server grants, and ten years", lifetime)
	}
	return nil
}

// Lifetime returns the value of obj's LifetimeAnnotation, or 0 if it has none or that is unusable.
func Lifetime(obj metav1.Object) (time.Duration, error) {
	value, found := obj.GetAnnotations()[LifetimeAnnotation]
	if !found {
		return 0, nil
	}
	lifetime, err := time.ParseDuration(value)
	if err != nil || CheckLifetime(lifetime) != nil {
		return 0, fmt.Errorf("the annotation %s is %.40q, and must be a duration of 10m to ten years, such as 24h", LifetimeAnnotation, value)
	}
	return lifetime, nil
}

// Remedy says how to get a new token for a cluster that was joined with a lifetime. It is empty for any other.
func Remedy(cluster string, secret metav1.Object) string {
	annotations := secret.GetAnnotations()
	// Join refuses a Secret that has another name than its cluster, or is being deleted.
	if _, found := annotations[LifetimeAnnotation]; !found || cluster != secret.GetName() || secret.GetDeletionTimestamp() != nil {
		return ""
	}
	words := []string{"skein", "cluster", "join", cluster, "--member-kubeconfig", argument(annotations[AdminFileAnnotation], "FILE")}
	if context := annotations[AdminContextAnnotation]; context != "" {
		words = append(words, "--member-context", argument(context, "CONTEXT"))
	}
	if namespace := secret.GetNamespace(); namespace != DefaultNamespace {
		words = append(words, "--cluster-namespace", namespace)
	}
	words = append(words, "--token-lifetime", "DURATION")
	if lifetime, err := Lifetime(secret); err == nil {
		words[len(words)-1] = lifetime.String()
	}
	return "if skein hub cannot renew the token, join again, which keeps the roles and labels: " + shellescape.QuoteCommand(words)
}

// argument returns placeholder for a value that is missing or unfit to print.
func argument(value, placeholder string) string {
	if value == "" || len(value) > maxArgument || strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return placeholder
	}
	return value
}
