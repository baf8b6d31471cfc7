package logging

import (
	"maps"
	"slices"

	"github.com/go-logr/logr"
	"go.uber.org/zap/zapcore"
)

// logrCore writes zap entries to a logr.Logger.
type logrCore struct{ log logr.Logger }

func (c logrCore) Enabled(level zapcore.Level) bool {
	return level >= zapcore.ErrorLevel || c.log.V(verbosity(level)).Enabled()
}

func (c logrCore) With(fields []zapcore.Field) zapcore.Core {
	return logrCore{c.log.WithValues(keysAndValues(fields)...)}
}

func (c logrCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c logrCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	log := c.log
	if entry.LoggerName != "" {
		log = log.WithName(entry.LoggerName)
	}
	if entry.Level < zapcore.ErrorLevel {
		log.V(verbosity(entry.Level)).Info(entry.Message, keysAndValues(fields)...)
		return nil
	}
	var cause error
	if i := slices.IndexFunc(fields, func(f zapcore.Field) bool { return f.Type == zapcore.ErrorType }); i >= 0 {
		cause, _ = fields[i].Interface.(error)
		fields = slices.Concat(fields[:i], fields[i+1:])
	}
	log.Error(cause, entry.Message, keysAndValues(fields)...)
	return nil
}

func (logrCore) Sync() error { return nil }

func verbosity(level zapcore.Level) int { return max(0, -int(level)) }

func keysAndValues(fields []zapcore.Field) []any {
	encoder := zapcore.NewMapObjectEncoder()
	for _, field := range fields {
		field.AddTo(encoder)
	}
	pairs := make([]any, 0, 2*len(encoder.Fields))
	for _, key := range slices.Sorted(maps.Keys(encoder.Fields)) {
		pairs = append(pairs, key, encoder.Fields[key])
	}
	return pairs
}
