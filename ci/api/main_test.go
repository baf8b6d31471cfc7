package main

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const released = `package shop

import (
	"io"

	"example.com/m/internal/till"
)

const Limit = 3

var ErrShut error

var Log io.Writer

type Hook[T any] = func(T) error

type Options struct{ Name string }

type Shelf[T any] struct{ items []T }

func (s *Shelf[T]) Put(item T, more ...T) {}

type Buyer interface{ Pay() error }

type Seller interface {
	Sell()
	till.Sealed
}

func Open(Options) error { return nil }

func Stock[T any](T) *Shelf[T] { return nil }
`

func write(t *testing.T, root, name, content string) {
	t.Helper()
	path := filepath.Join(root, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// frozen returns a module with the listing of its tag v1, and no history.
func frozen(t *testing.T) string {
	root := t.TempDir()
	write(t, root, "go.mod", "module example.com/m\n\ngo 1.26\n")
	write(t, root, "pkg/shop/shop.go", released)
	write(t, root, "pkg/depot/depot.go", "package depot\n\ntype Crate int\n\nfunc Fill() {}\n")
	write(t, root, "changelog/v0.9.0/a.yaml", "changelog: []\n")
	write(t, root, "changelog/v0.10.0/a.yaml", "changelog: []\n")
	write(t, root, "internal/till/till.go", "package till\n\ntype Sealed interface{ seal() }\n\ntype Coin int\n")
	write(t, root, baseFile, "v1\n")
	for _, args := range []string{"init", "add .", "-c user.name=test -c user.email=test@example.com commit -m first", "tag v1"} {
		git := exec.CommandContext(t.Context(), "git", strings.Fields(args)...)
		git.Dir, git.Env = root, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		if out, err := git.CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v\n%s", args, err, out)
		}
	}
	write(t, root, "pkg/depot/later.go", "package depot\n\nfunc Uncommitted() {}\n")
	_, err := freeze(t.Context(), root, "v0")
	requireFault(t, err, "reading the commit v0")
	if count, err := freeze(t.Context(), root, "v1"); err != nil || count != 2 {
		t.Fatalf("froze %d packages: %v", count, err)
	}
	remove(t, root, ".git")
	remove(t, root, "pkg/depot/later.go")
	return root
}

func remove(t *testing.T, root, name string) {
	t.Helper()
	if err := os.RemoveAll(filepath.Join(root, name)); err != nil {
		t.Fatal(err)
	}
}

func requireFault(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("wanted an error with %q, got: %v", part, err)
		}
	}
}

func TestAdditionsPass(t *testing.T) {
	root := frozen(t)
	write(t, root, "pkg/shop/shop.go", strings.NewReplacer(
		"Name string", "Name, Town string", "Sell()", "Sell()\nRefund()", "items []T", "stock map[int]T",
	).Replace(released)+"\nfunc Close() {}\n")
	write(t, root, "pkg/van/van.go", "package van\n\nfunc Drive() {}\n")
	if count, err := check(t.Context(), root, "v1"); err != nil || count != 2 {
		t.Fatalf("checked %d packages: %v", count, err)
	}
}

func TestBreaksFail(t *testing.T) {
	root, source := frozen(t), released
	breaks := map[string][2]string{
		"Limit: value changed":               {"= 3", "= 4"},
		"ErrShut: removed":                   {"ErrShut", "errShut"},
		"Log: changed":                       {"io.Writer", "io.Reader"},
		"Stock: changed":                     {"(T) *Shelf[T]", "(T) []T"},
		"Hook: changed":                      {"func(T) error", "func(T)"},
		"Options.Name: changed":              {"Name string", "Name int"},
		"Put: changed":                       {"more ...T", "more []T"},
		"Buyer.Haggle: added":                {"Pay() error", "Pay() error; Haggle()"},
		"Seller.Sell: removed":               {"Sell()", ""},
		"Open: changed":                      {"Open(Options)", "Open(Options, till.Coin)"},
		"its API shows a type of":            {},
		"pkg/depot: the package was removed": {},
	}
	for _, edit := range breaks {
		source = strings.Replace(source, edit[0], edit[1], 1)
	}
	write(t, root, "pkg/shop/shop.go", source)
	remove(t, root, "pkg/depot")
	_, err := check(t.Context(), root, "v1")
	requireFault(t, err, slices.Collect(maps.Keys(breaks))...)
}

func TestABreakPassesOnlyIfALaterBreakingChangeNamesIt(t *testing.T) {
	root := frozen(t)
	write(t, root, "pkg/shop/shop.go", strings.NewReplacer("Name string", "Name int", "more ...T", "more []T", "Limit", "limit").Replace(released))
	remove(t, root, "pkg/depot")
	faults := []string{"(shop.Options.Name)", "(shop.Shelf.Put)", "(shop.Limit)", "pkg/depot: the package was removed"}
	checkWith := func(version, kind, description string) error {
		name := "changelog/" + version + "/entry.yaml"
		write(t, root, name, "changelog:\n  - type: "+kind+"\n    description: "+description+"\n")
		defer remove(t, root, name)
		_, err := check(t.Context(), root, "v1")
		return err
	}

	const all = "Change shop.Options.Name, shop.Shelf and pkg/shop.Limit. The package pkg/depot is gone."
	if err := checkWith("v0.11.0", "BREAKING_CHANGE", all); err != nil {
		t.Error(err)
	}
	requireFault(t, checkWith("v0.11.0", "FIX", all), faults...)
	requireFault(t, checkWith("v0.10.0", "BREAKING_CHANGE", all), faults...)
	requireFault(t, checkWith("v0.11.0", "BREAKING_CHANGE", "See shop.Options.Town, Shelf.Put, workshop.Limit, shop.Limits and depot.Fill."), faults...)
}

func TestATypeThatIsGoneFailsWhereItWasUsed(t *testing.T) {
	root := frozen(t)
	listing, err := os.ReadFile(filepath.Join(root, listingFile))
	if err != nil {
		t.Fatal(err)
	}
	write(t, root, listingFile, string(listing)+"-- example.com/m/pkg/van --\npackage van\n\nimport depot \"example.com/m/pkg/depot\"\n\nfunc Load(depot.Crate)\n")
	write(t, root, "pkg/van/van.go", "package van\n\nfunc Load(int) {}\n")
	write(t, root, "pkg/depot/depot.go", "package depot\n\nfunc Fill() {}\n")
	const entry = "changelog:\n  - type: BREAKING_CHANGE\n    description: depot.Crate is gone."
	write(t, root, "changelog/v0.11.0/entry.yaml", entry)
	_, err = check(t.Context(), root, "v1")
	requireFault(t, err, "(van.Load)")

	write(t, root, "changelog/v0.11.0/entry.yaml", entry+" Give van.Load an int.")
	if _, err := check(t.Context(), root, "v1"); err != nil {
		t.Error(err)
	}
}

func TestAMissingBaseFails(t *testing.T) {
	root := frozen(t)
	_, err := check(t.Context(), root, "v2")
	requireFault(t, err, "is not that of v2")

	write(t, root, listingFile, heading("v0.10.0", "v1"))
	_, err = check(t.Context(), root, "v1")
	requireFault(t, err, "is not that of v1")

	remove(t, root, listingFile)
	_, err = check(t.Context(), root, "v1")
	requireFault(t, err, "run make api-base")

	write(t, root, baseFile, "\n")
	_, err = readBase(root)
	requireFault(t, err, "one commit or tag")
}
