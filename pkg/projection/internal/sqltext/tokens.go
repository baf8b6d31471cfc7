package sqltext

import (
	"fmt"
	"strings"
)

// Syntax is the lexical rules of one database.
type Syntax int

// The syntaxes.
const (
	PostgreSQL Syntax = iota
	MySQL
	SQLite
)

type tokenKind int

const (
	blank tokenKind = iota // space or a comment
	quoted
	word
	parameter
	placeholder // the driver's own form of a parameter
	symbol
)

type token struct {
	kind tokenKind
	text string
}

func (t token) is(text string) bool {
	return (t.kind == word || t.kind == symbol) && strings.EqualFold(t.text, text)
}

func (s Syntax) tokenize(text string) ([]token, error) {
	var tokens []token
	for at := 0; at < len(text); {
		kind, length := s.next(text[at:])
		if length == unclosed {
			return nil, fmt.Errorf("line %d: a quote or a comment is not closed", 1+strings.Count(text[:at], "\n"))
		}
		tokens = append(tokens, token{kind, text[at : at+length]})
		at += length
	}
	return tokens, nil
}

const unclosed = -1

// next returns the kind and the length of the token that text starts with.
func (s Syntax) next(text string) (tokenKind, int) {
	first, rest := text[0], text[1:]
	switch {
	case isSpace(first):
		return blank, span(text, isSpace)
	case s.startsLineComment(text):
		return blank, span(text, func(c byte) bool { return c != '\n' && (c != '\r' || s != PostgreSQL) })
	case strings.HasPrefix(text, "/*"):
		return blank, blockComment(text, s == PostgreSQL)
	case first == '\'' || first == '"' || first == '`':
		return quoted, quote(text, 1, first, s == MySQL && first != '`')
	case s == SQLite && first == '[':
		return quoted, through(text, 1, "]")
	case s == PostgreSQL && (first == 'E' || first == 'e') && strings.HasPrefix(rest, "'"):
		return quoted, quote(text, 2, '\'', true)
	case s == PostgreSQL && first == '$':
		return dollar(text)
	case s != PostgreSQL && first == '?':
		return placeholder, 1
	case strings.HasPrefix(text, "::"):
		return symbol, 2
	case first == ':' && rest != "" && isNamePart(rest[0]) && !isDigit(rest[0]):
		return parameter, 1 + span(rest, isNamePart)
	case isWordPart(first):
		return word, span(text, isWordPart)
	default:
		return symbol, 1
	}
}

func (s Syntax) startsLineComment(text string) bool {
	rest, dashes := strings.CutPrefix(text, "--")
	if s == MySQL {
		return text[0] == '#' || dashes && (rest == "" || rest[0] <= ' ')
	}
	return dashes
}

func blockComment(text string, nests bool) int {
	depth := 1
	for at := 2; at+1 < len(text); at++ {
		switch pair := text[at : at+2]; {
		case pair == "*/" && depth == 1:
			return at + 2
		case pair == "*/":
			depth, at = depth-1, at+1
		case pair == "/*" && nests:
			depth, at = depth+1, at+1
		}
	}
	return unclosed
}

func quote(text string, from int, mark byte, escapes bool) int {
	for at := from; at < len(text); at++ {
		doubled := text[at] == mark && at+1 < len(text) && text[at+1] == mark
		if doubled || escapes && text[at] == '\\' {
			at++
		} else if text[at] == mark {
			return at + 1
		}
	}
	return unclosed
}

// dollar reads $1 or $tag$…$tag$.
func dollar(text string) (tokenKind, int) {
	if digits := span(text[1:], isDigit); digits > 0 {
		return placeholder, 1 + digits
	}
	end := 1 + span(text[1:], func(c byte) bool { return c != '$' && isWordPart(c) })
	if end == len(text) || text[end] != '$' {
		return symbol, 1
	}
	return quoted, through(text, end+1, text[:end+1])
}

func through(text string, from int, closing string) int {
	at := strings.Index(text[from:], closing)
	if at < 0 {
		return unclosed
	}
	return from + at + len(closing)
}

func span(text string, accepts func(byte) bool) (length int) {
	for length < len(text) && accepts(text[length]) {
		length++
	}
	return length
}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isNamePart(c byte) bool {
	return c == '_' || isDigit(c) || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
func isWordPart(c byte) bool { return isNamePart(c) || c == '$' || c >= 0x80 }
