package server

import (
	"net/http"
	"time"
)

// writeTimeout is how long a caller may leave an answer unread.
const writeTimeout = 30 * time.Second

// answer gives up on a caller that does not read.
type answer struct {
	http.ResponseWriter
	begun bool
}

func (a *answer) Write(data []byte) (n int, err error) {
	err = a.patiently(func() error {
		n, err = a.ResponseWriter.Write(data)
		return err
	})
	return n, err
}

func (a *answer) flush() error {
	return a.patiently(http.NewResponseController(a.ResponseWriter).Flush)
}

// patiently lifts the deadline again, or it would end a watch that has nothing to tell.
func (a *answer) patiently(write func() error) error {
	a.begun = true
	control := http.NewResponseController(a.ResponseWriter)
	if err := control.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	return control.SetWriteDeadline(time.Time{})
}

// finish bounds the write of what net/http still holds when the handler returns.
func (a *answer) finish() error {
	return http.NewResponseController(a.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout))
}
