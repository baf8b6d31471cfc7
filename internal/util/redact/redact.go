// Package redact cleans up text that comes from another cluster, before it is stored or shown.
package redact

import (
	"regexp"
	"strings"
	"unicode"
)

// credentials are the forms in which error messages commonly have one. The first group of each stays, and so does the second if there is one.
var credentials = []*regexp.Regexp{
	// A URL's query, which is how a registry's redirect is signed.
	regexp.MustCompile(`(://[^\s"?]*\?)[^\s"]+`),
	// A URL's user and password. The @ of an image's digest comes after a slash.
	regexp.MustCompile(`(://)(?:[^\s/]*|[^\s/:@]*:[^\s@]*)(@)`),
	// The same in a MySQL DSN.
	regexp.MustCompile(`([^\s:]+:)\S*(@(?:tcp|unix)\()`),
	// A setting in a DSN, a mount option or JSON.
	regexp.MustCompile(`(?i)((?:pass(?:word|wd)?|pwd|secret|token|sig(?:nature)?|(?:access|account|api|secret)[-_]?key)(?:=|\\?": ?))(?:\\".*?\\"|"[^"]*"|'[^']*'|[^\s;,&"}]+)`),
	regexp.MustCompile(`(?i)(authorization: (?:basic|bearer) )\S+`),
}

// Printable replaces control characters, and every kind of space, with plain spaces.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

// Message makes a member's text fit for a status, which people read who have no access to the member, and which kubectl prints as it is.
func Message(text string) string {
	text = strings.TrimSpace(Printable(text))
	if strings.ContainsAny(text, ":=") {
		for _, pattern := range credentials {
			text = pattern.ReplaceAllString(text, "${1}[redacted]${2}")
		}
	}
	return text
}
