package database

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"strings"
	"syscall"
)

// Outcome says why a statement failed.
type Outcome int

// The outcomes.
const (
	Failed Outcome = iota
	Unreachable
	// Refused means that the server answers, but does not take the credentials or lacks the database.
	Refused
	TimedOut
	Duplicate
	// Referenced means that a constraint involving other rows, such as a foreign key, is violated.
	Referenced
	// Contended is a deadlock or a serialization failure.
	Contended
	// BadValue is a NOT NULL or CHECK violation, or a value that does not fit its column.
	BadValue
	// BadParameter is a value that is not of the type that the statement gives its parameter.
	BadParameter
)

// Error is a database's error. Its message has no DSN and no password, and it wraps nothing that does.
type Error struct {
	Outcome Outcome
	message string
}

func (e *Error) Error() string { return e.message }

// Is reports whether err is an Error with an outcome.
func Is(err error, outcome Outcome) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Outcome == outcome
}

// IsDown reports whether err says that the database cannot be used at all.
func IsDown(err error) bool { return Is(err, Unreachable) || Is(err, Refused) }

// connectError is a failure to open a connection.
type connectError struct{ error }

func (e connectError) Unwrap() error { return e.error }

// explain classifies and redacts the error of a call. If ctx was cancelled, it returns context.Canceled.
func (p *pool) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return context.Canceled
	}
	_, connecting := errors.AsType[connectError](err)
	outcome := p.dialect.classify(err)
	switch {
	case connecting && outcome == Refused:
		return &Error{Refused, "the database refuses the user or the password, or has no database of that name"}
	case connecting, outcome == Unreachable, ctx.Err() == nil && isBrokenConnection(err):
		return &Error{Unreachable, "the database cannot be reached: " + p.redact(networkCause(err))}
	case outcome == TimedOut, ctx.Err() != nil:
		return &Error{TimedOut, "the database did not answer within the query's timeout"}
	default:
		return &Error{outcome, p.redact(err.Error())}
	}
}

func isBrokenConnection(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, driver.ErrBadConn) || errors.Is(err, sql.ErrConnDone) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// networkCause leaves out the addresses and names that drivers wrap around a cause.
func networkCause(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return lookup.Err
	}
	for {
		switch wrapper := err.(type) { //nolint:errorlint // This is the walk that errors.As would make.
		case interface{ Unwrap() []error }:
			err = wrapper.Unwrap()[0]
		case interface{ Unwrap() error }:
			if wrapper.Unwrap() == nil {
				return err.Error()
			}
			err = wrapper.Unwrap()
		default:
			return err.Error()
		}
	}
}

func (p *pool) redact(message string) string {
	for _, secret := range []string{p.dsn, p.password} {
		if secret != "" {
			message = strings.ReplaceAll(message, secret, "[redacted]")
		}
	}
	return message
}
