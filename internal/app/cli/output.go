package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/skein/skein/internal/yaml"
)

// format is the value of -o.
type format string

const (
	formatTable format = ""
	formatWide  format = "wide"
	formatJSON  format = "json"
	formatYAML  format = "yaml"
)

func formats() []string { return []string{string(formatJSON), string(formatYAML), string(formatWide)} }

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(value string) error {
	if !slices.Contains(formats(), value) {
		return fmt.Errorf("it must be one of %s", strings.Join(formats(), ", "))
	}
	*f = format(value)
	return nil
}

func (f *format) bind(cmd *cobra.Command) {
	cmd.Flags().VarP(f, "output", "o", "one of "+strings.Join(formats(), ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats(), cobra.ShellCompDirectiveNoFileComp)))
}

func (f *format) structured() bool { return *f == formatJSON || *f == formatYAML }

// writeDocument writes value as one line of JSON, or as one YAML document, in a single write.
func writeDocument[T any](w io.Writer, f format, value T) error {
	if f == formatJSON {
		data, err := json.Marshal(value)
		if err == nil {
			_, err = w.Write(append(escapeControls(data), '\n'))
		}
		return err
	}
	data, err := yaml.Marshal(value)
	if err != nil {
		return err
	}
	_, err = w.Write(append([]byte("---\n"), data...))
	return err
}

// escapeControls escapes the control characters that JSON allows in a string. Some terminals act on them.
func escapeControls(data []byte) []byte {
	escaped := make([]byte, 0, len(data)+1)
	for {
		n := bytes.IndexFunc(data, unicode.IsControl)
		if n < 0 {
			return append(escaped, data...)
		}
		control, size := utf8.DecodeRune(data[n:])
		escaped, data = fmt.Appendf(append(escaped, data[:n]...), `\u%04x`, control), data[n+size:]
	}
}

// writeTable aligns the lines' cells.
func writeTable(w io.Writer, lines [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, line := range lines {
		for n := range line {
			line[n] = cell(line[n])
		}
		if _, err := fmt.Fprintln(table, strings.Join(line, "\t")); err != nil {
			return err
		}
	}
	return table.Flush()
}

// cell keeps text that came from a cluster from moving the terminal's cursor or breaking the table.
func cell(text string) string {
	if text == "" {
		return "-"
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
